"""Review, save, run the printed command and review again, in two browsers."""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from test_cli import skshape  # noqa: F401
from test_review import FLAGS

from skshape import io
from skshape.datasets import make_image, make_signal, make_stamps

# ruff: noqa: F811

CORRECT_AND_ACCEPT = """(truth) => {
  for (const card of document.querySelectorAll(".card")) {
    const cells = Object.fromEntries(card.title.split("\\n").map((l) => l.split(": ")));
    const at = ["row", "position_0", "position_1"].filter((name) => name in cells);
    const isNear = (place) =>
      Math.hypot(...at.map((name, k) => cells[name] - place[k])) < truth.reach;
    if (truth.places.some(isNear) !== (card.ariaPressed === "true")) card.click();
  }
  document.getElementById("accept").click();
}"""
PATIENCE = 20  # seconds, for a download


@pytest.fixture(params=["chromium", "firefox"])
def label_a_page(request, tmp_path):
    """Correct a page by the truth, and save its labels in the working folder."""
    program = shutil.which(f"{request.param}-esr") or shutil.which(request.param)
    if not program:
        pytest.skip(f"{request.param} is not installed")
    driver = in_chromium if request.param == "chromium" else in_firefox
    yield from driver(program, tmp_path)


def in_chromium(program, _):
    api = pytest.importorskip("playwright.sync_api")

    def label(name, truth):
        with api.sync_playwright() as playwright:
            page = playwright.chromium.launch(
                executable_path=program, args=FLAGS
            ).new_page()
            page.goto(Path(name).resolve().as_uri())
            page.evaluate(CORRECT_AND_ACCEPT, truth)
            with page.expect_download() as download:
                page.click("#save")
            download.value.save_as(download.value.suggested_filename)

    yield label


def in_firefox(program, folder):
    api = pytest.importorskip("marionette_driver.marionette")
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(Path.cwd()),
        "browser.download.alwaysOpenPanel": False,
    }
    client = api.Marionette(
        bin=str(Path(program).resolve()),
        headless=True,
        port=0,
        prefs=preferences,
        gecko_log=str(folder / "log"),
    )
    client.start_session()

    def label(name, truth):
        client.navigate(Path(name).resolve().as_uri())
        client.execute_script(f"({CORRECT_AND_ACCEPT})({json.dumps(truth)})")
        client.find_element("id", "save").click()
        saved = Path(client.find_element("id", "message").text.split()[4].rstrip(","))
        deadline = time.monotonic() + PATIENCE
        while not (saved.exists() and saved.stat().st_size):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    yield label
    client.quit(in_app=False)
    client.cleanup()


def named_after_a_table():
    signal, peaks, _ = make_signal(20_000, 60, random_state=0)
    table = np.c_[np.arange(20_000) / 10, -signal, signal[::-1]]
    np.savetxt("run.csv", table, delimiter=",", header="time,dips,other", comments="")
    return "run.csv", "--key dips --sign negative --sigma 5", peaks[:, None], 4


def crowded_image():
    image, spots, heights = make_image(
        (150, 150), 100, amplitude=(4, 30), random_state=0
    )
    np.save("run.npy", image)
    return "run.npy", "--sigma 1.5", spots[heights > 12], 2


def three_channels():
    X, y = make_stamps(200, random_state=0)
    np.savez("run.npz", a=X, b=X[::-1], c=X.swapaxes(1, 2))
    return "run.npz", "--stamps --key c --key a --key b", np.argwhere(y), 0.5


@pytest.mark.parametrize("make", [named_after_a_table, crowded_image, three_channels])
def test_two_rounds_spoil_nothing(label_a_page, skshape, make):
    file, options, places, reach = make()
    data, counts = Path(file).read_bytes(), []
    for model in ("model.skops", "model-2.skops"):
        command = skshape(f"review {file} {options} -o run.html").splitlines()[-1]
        label_a_page("run.html", {"places": places.tolist(), "reach": reach})
        skshape(command.removeprefix("skshape "))
        labels = command.split()[4]
        counts.append(len(Path(labels).read_text().splitlines()) - 1)
        options = f"--model {model} --labels {labels}"

    assert counts == [30, 60]
    assert Path(file).read_bytes() == data
    first, second = map(io.load_model, ("model.skops", "model-2.skops"))
    for name in ("sign", "key_", "keys_", "units_"):
        assert getattr(first, name, None) == getattr(second, name, None)
