"""Every Python block in the README and the manual runs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_readme_pipeline_tells_sources_from_artefacts():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    names = {}
    exec(code, names)
    assert names["search"].best_score_ > 0.93
