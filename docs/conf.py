"""Sphinx settings. Build with `sphinx-build -W docs docs/_build`."""

import skshape

project = "skshape"
version = release = skshape.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,TransformerMixin,tuple",
    "exclude-members": "get_metadata_routing,set_output",
}
numpydoc_show_class_members = False

html_show_copyright = False
html_theme_options = {"page_width": "1150px", "body_max_width": "none"}


def setup(app):
    """Leave out scikit-learn's set_*_request methods, which link to its manual."""
    app.connect(
        "autodoc-skip-member", lambda *member: member[2].endswith("_request") or None
    )
