"""The review page, driven in headless Chromium, and training on what it saves."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from test_cli import column, skshape  # noqa: F401

from skshape import (
    BayesTemplateTransformer,
    TemplateDetector,
    io,
    review_detections,
    review_stamps,
)
from skshape.datasets import make_signal, make_stamps
from skshape.metrics import precision_recall_f1

from helpers import field

# ruff: noqa: F811

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
X, Y = make_stamps(200, random_state=0)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A tab in which nothing may fail, nor be fetched from anywhere."""
    context, faults = browser.new_context(), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith("file:") or faults.append(r.url))
    yield page
    context.close()
    assert faults == []


def show(page, name="review.html"):
    page.goto(Path(name).resolve().as_uri())


def cards(page):
    """Of each card on the screen, its cells and whether it is called real."""
    found = page.eval_on_selector_all(
        ".card", "all => all.map(c => [c.title, c.ariaPressed])"
    )
    return [
        (dict(line.split(": ", 1) for line in title.split("\n")), pressed == "true")
        for title, pressed in found
    ]


def correct(page, is_real):
    """Flip the cards that are wrong, and accept the page."""
    for k, (cells, verdict) in enumerate(cards(page)):
        if verdict != is_real(cells):
            page.locator(".card").nth(k).dispatch_event("click")
    page.click("#accept")


def save(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(
        name := download.value.suggested_filename.split("-")[0] + ".csv"
    )
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_flips_survive_a_reload_and_what_was_not_seen_is_left_out(page):
    review_stamps(X, "review.html")
    show(page)
    rows = [cells["row"] for cells, _ in cards(page)]
    page.locator(".card").first.click()
    for key in ("ArrowRight", "ArrowRight", "Space", "n"):
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#page") == "2 / 7"
    page.keyboard.press("p")
    assert [verdict for _, verdict in cards(page)][:4] == [True, False, True, False]
    assert save(page) == [{"row": rows[k], "label": "real"} for k in (0, 2)]
    page.click("#accept")
    assert [row["row"] for row in save(page)] == rows

    review_stamps(X[::-1], "review.html")
    show(page)
    assert page.inner_text("#progress") == "0 of 200 labelled"


def test_the_key_accepts_no_card_below_the_edge_of_the_screen(page):
    review_stamps(X, "review.html")
    page.set_viewport_size({"width": 390, "height": 700})
    show(page)
    page.keyboard.press("a")
    assert page.inner_text("#progress") == "0 of 200 labelled"
    while page.inner_text("#page") == "1 / 7":
        page.keyboard.press("a")
    assert page.inner_text("#progress") == "30 of 200 labelled"


def test_two_rounds_of_review_train_a_classifier(page, skshape):
    np.save("stamps.npy", X)
    skshape("review stamps.npy --stamps")
    show(page)
    for _ in range(2):
        correct(page, lambda cells: Y[int(cells["row"])] == 1)
    first = save(page)
    skshape("train stamps.npy --labels review.csv -o model")

    skshape("review stamps.npy --model model --labels review.csv -o more.html")
    show(page, "more.html")
    unseen = np.delete(np.arange(200), [int(row["row"]) for row in first])
    doubt = abs(io.load_model("model").predict_proba(X[unseen])[:, 1] - 0.5)
    shown = [int(cells["row"]) for cells, _ in cards(page)]
    assert set(shown) == set(unseen[doubt.argsort()[:30]])
    correct(page, lambda cells: Y[int(cells["row"])] == 1)
    save(page)
    rows, y = io.read_labels("more.csv", len(X))
    assert len(rows) == 90
    assert_array_equal(y, Y[rows])
    out = skshape("train stamps.npy --labels more.csv -o model")
    assert f"{y.sum()} real and {90 - y.sum()} bogus" in out
    assert io.load_model("model").score(*make_stamps(200, random_state=1)) > 0.8


def test_a_review_of_a_search_corrects_the_detector(page, skshape):
    (image, truth), (new, new_truth) = field(0), field(1)
    np.save("a.npy", image)
    np.save("b.npy", new)

    def is_real(cells):
        position = [float(cells[f"position_{k}"]) for k in (0, 1)]
        return np.hypot(*(truth - position).T).min() < 2

    def f1(options):
        out = skshape(f"detect b.npy {options}")
        found = np.c_[column(out, "position_0"), column(out, "position_1")]
        return precision_recall_f1(new_truth, found, 2)[2]

    assert ".csv --sigma=1.5 -o" in skshape("review a.npy --sigma 1.5")
    show(page)
    for _ in range(2):
        correct(page, is_real)
    n_labelled = len(save(page))
    out = skshape("train a.npy --points review.csv --sigma 1.5 -o m --report r.html")
    assert "bogus; the figures are for these alone" in out
    assert f1("--sigma 1.5") < 0.7 < 0.95 < f1("--model m")

    skshape("review a.npy --model m --labels review.csv -o more.html")
    show(page, "more.html")
    correct(page, is_real)
    saved = save(page)
    assert len({tuple(row.values()) for row in saved}) == len(saved) > n_labelled


def test_the_first_page_also_shows_the_brightest_candidates(page):
    image, _ = field(0)
    detector = TemplateDetector(1.5).fit([image])
    review_detections([image], "review.html", detector)
    show(page)
    shown = [float(cells["position_0"]) for cells, _ in cards(page)]
    brightest = np.sort(detector.detect(image), order="snr")[-1]
    assert min(abs(shown - brightest["position_0"])) < 0.02


def test_a_review_of_signals_on_a_coordinate_goes_back_into_fit(page):
    signals = [make_signal(random_state=seed)[0] for seed in (0, 1)]
    times = [2.0 * np.arange(len(signal)) + 100 for signal in signals]
    detector = TemplateDetector(10).fit(signals, coordinate=times)
    review_detections(signals, "review.html", detector, coordinate=times)
    show(page)
    while page.is_enabled("#next"):
        page.click("#accept")
    page.click("#accept")
    save(page)
    y, rejected = io.read_points("review.csv", signals)
    for mine, found in zip(y, detector.predict(signals, coordinate=times), strict=True):
        assert np.sort(2 * mine.ravel() + 100) == pytest.approx(np.sort(found), abs=1)
    assert sum(map(len, rejected)) > 0


def test_names_stay_text_on_the_page_and_in_the_table(page):
    ids = ["</script><img src=x onerror=alert(1)>", '=1+1,"a"', "007", "$data µ"]
    review_stamps(X[:4], "<b>.html", ids=ids)
    show(page, "<b>.html")
    assert page.locator("img").count() == 0
    assert ids[0] in page.locator("#cards").text_content()
    page.keyboard.press("a")
    saved = {int(row["row"]): row["id"] for row in save(page)}
    assert [saved[k] for k in range(4)] == [ids[0], f"'{ids[1]}", *ids[2:]]


def test_a_model_is_shown_at_its_own_threshold(page):
    pipeline = make_pipeline(BayesTemplateTransformer(1.4), LogisticRegression())
    model = FixedThresholdClassifier(pipeline, threshold=0.8).fit(X, Y)
    review_stamps(X, "review.html", model)
    show(page)
    shown = {int(cells["row"]): verdict for cells, verdict in cards(page)}
    assert_array_equal(model.predict(X[list(shown)]), list(shown.values()))
    assert set(shown.values()) == {True, False}
    page.select_option("#order", "high")
    likeliest = model.predict_proba(X)[:, 1].max()
    first = int(cards(page)[0][0]["row"])
    assert model.predict_proba(X[[first]])[0, 1] == pytest.approx(likeliest)


@pytest.mark.parametrize(
    "shape", [(3, 21, 21), (21, 21, 2), (500,), (9, 9, 9), (70, 130)]
)
def test_stamps_of_any_shape_are_drawn_also_with_missing_samples(page, shape):
    stamps = np.random.default_rng(0).normal(size=(3, *shape))
    stamps[0], stamps[1], stamps[2].flat[::7] = np.nan, 5, np.inf
    review_stamps(stamps, "review.html")
    show(page)
    n_channels = min(shape) if min(shape) < 7 else 1
    assert page.locator("canvas").count() == 3 * n_channels


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("review stamps.npy", "Add --stamps"),
        ("review stamps.npy --stamps --sigma 2", "--sigma is for a search"),
        ("review stamps.npy --stamps --id name", "Choose --id"),
        ("review stamps.npy --stamps --limit 0", "above 0"),
        ("review flat.npy --sigma 2", "nothing to review"),
        ("train stamps.npy --labels far.csv -o m", "far.csv: It labels row 200"),
        ("train stamps.npy --labels other.csv -o m", "does not single out stamps.npy"),
        ("train stamps.npy --labels typo.csv -o m", "A label is 'bogsu'"),
        ("train stamps.npy --labels far.csv -o far.csv", "is an input"),
    ],
)
def test_a_mistake_in_the_loop_is_named(skshape, line, cause):
    np.save("stamps.npy", X)
    np.save("flat.npy", np.zeros((40, 40)))
    Path("far.csv").write_text("row,label\n1,real\n200,bogus\n")
    Path("typo.csv").write_text("row,label\n1,real\n2,bogsu\n")
    Path("other.csv").write_text("file,row,label\nb.npy,1,real\nb.npy,2,bogus\n")
    skshape(line, error=cause)


def test_a_double_click_or_a_held_key_labels_no_unseen_card(page):
    review_stamps(X, "review.html")
    show(page)
    page.dblclick("#accept")
    assert page.inner_text("#progress") == "30 of 200 labelled"
    page.focus("#accept")
    for _ in range(5):
        page.keyboard.down("Enter")
    assert page.inner_text("#progress") == "60 of 200 labelled"


def test_a_slip_is_undone_and_a_card_can_be_left_out(page):
    review_stamps(X, "review.html", limit=20)
    show(page)
    assert "20 of the 200" in page.inner_text("#limit")
    page.locator(".card").first.click(button="right")
    page.click("#accept")
    assert "last page" in page.inner_text("#message")
    assert len(save(page)) == 19
    assert "Saved 19 labels" in page.inner_text("#message")
    page.keyboard.press("u")
    assert page.inner_text("#progress") == "0 of 20 labelled"


def test_labels_can_be_copied_out_of_a_sandbox(browser):
    review_stamps(X, "review.html")
    Path("outer.html").write_text(
        '<iframe sandbox="allow-scripts" src="review.html" width="1200" height="700">'
        "</iframe>"
    )
    with browser.new_page() as page:
        show(page, "outer.html")
        for name in ("#accept", "#copy"):
            page.frame_locator("iframe").locator(name).click()
        text = page.frame_locator("iframe").locator("#table").input_value()
    assert len(text.split()) == 31


def test_names_are_shown_and_saved_as_they_were_written(page, skshape):
    ids = ["1234.10", "17E7", "16", "5"]
    header = ",".join(["tag", *(f"p{k}" for k in range(441))])
    rows = [
        ",".join([name, *map(str, x.ravel())]) for name, x in zip(ids, X, strict=False)
    ]
    Path("a.csv").write_text("\n".join([header, *rows]))
    skshape("review a.csv --stamps --id tag")
    show(page)
    assert page.title() == "Review of a.csv"
    assert all(name in page.inner_text("#cards") for name in ids)
    page.click("#accept")
    assert sorted(row["id"] for row in save(page)) == sorted(ids)


def test_labels_belong_to_their_data_and_those_of_others_are_kept(page, skshape):
    np.save("a.npy", X)
    Path("old.csv").write_text("file,row,label\nb.npy,7,real\n")
    skshape("review a.npy --stamps --labels old.csv")
    show(page)
    page.click("#accept")
    first, *rest = save(page)
    assert (first["file"], first["row"], first["label"]) == ("b.npy", "7", "real")
    assert len(rest) == 30
    np.save("a.npy", X[::-1])
    skshape("train a.npy --labels review.csv -o m", error="labels of other data")


def test_the_last_of_several_saves_is_read():
    pytest.importorskip("pandas")
    Path("a-labels-0f.csv").write_text("row,label\n1,real\n")
    Path("a-labels-0f (1).csv").write_text("row,label\n1,real\n2,bogus\n")
    with pytest.warns(UserWarning, match="saved again"):
        assert_array_equal(io.read_labels("a-labels-0f.csv", 5)[0], [1, 2])
