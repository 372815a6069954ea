import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from sklearn_dib import DIBReport, NoSignalWarning

CHROMIUM = (
    os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, or in $CHROMIUM")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, problems = browser.new_page(offline=True), []
        page.on("pageerror", problems.append)
        page.on("requestfailed", problems.append)
        yield page
        browser.close()
    assert not problems


@pytest.fixture(scope="module")
def address(shop_model, shop_test, tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "report.html"
    DIBReport(shop_model, *shop_test).save(file)
    return file.as_uri()


def shown_point(page, model):
    path, bits = model.information_path_, float(page.inner_text("#summary").split()[0])
    return path.loc[(path["total_kl"] - bits).abs().idxmin()]


@needs_browser
def test_findings_come_first_and_are_the_models(page, address, shop_model, shop_test):
    page.goto(address)
    assert page.inner_text(".verdict").startswith("3 of 5 features clearly tell")
    assert f"{shop_model.score(*shop_test):.3g}" in page.locator(".tile").last.inner_text()
    rows = page.locator("#features tr").all_inner_texts()
    assert f"{shop_model.feature_importances_[0]:.0%}" in rows[0]
    assert ["Could be chance" in row for row in rows] == [False] * 3 + [True] * 2
    assert "Rises as it grows" in page.inner_text("#effects [data-name=price]")
    assert "the effects simply add up" in page.inner_text("main")


@needs_browser
def test_the_keyboard_moves_everything_from_the_sparse_point_and_nothing_jumps(
    page, address, shop_model
):
    page.goto(address)
    assert shown_point(page, shop_model)["beta"] == shop_model.at(beta="sparse").beta_
    card, seen = page.locator("#cards .card").first, []
    for _ in range(2):
        for _ in range(4):
            page.locator("#budget").press("ArrowLeft")
        point = shown_point(page, shop_model)
        bits = [
            float(text) for text in page.locator("#allocation > :nth-child(3n)").all_inner_texts()
        ]
        expected = shop_model.feature_kl_.loc[point.name].nlargest(len(bits))
        assert bits == pytest.approx(expected.tolist(), abs=0.006)
        labels = card.locator("td:first-child").all_inner_texts()
        assert labels == shop_model.at(beta=point["beta"]).value_clusters("hour")["label"].tolist()
        picture = card.locator("canvas").evaluate("canvas => canvas.toDataURL()")
        place = page.locator("#cards .card").last.evaluate("card => card.offsetTop")
        seen.append((page.get_attribute("#marker", "cx"), picture, place))
    assert [a == b for a, b in zip(*seen, strict=True)] == [False, False, True]


@needs_browser
def test_the_slider_and_the_page_agree_after_going_back(page, address):
    page.goto(address)
    page.locator("#budget").press("Home")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function(
        "byId('summary').textContent === data.stops[byId('budget').value].summary", timeout=3000
    )


@needs_browser
def test_a_phone_and_a_printer_get_a_legible_page(page, address):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(address)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    sizes = "nodes => nodes.map(node => node.getBoundingClientRect().height).filter(Boolean)"
    assert min(page.locator("svg text").evaluate_all(sizes)) >= 12
    fonts = "nodes => nodes.map(node => parseFloat(getComputedStyle(node).fontSize))"
    assert min(page.locator("main *").evaluate_all(fonts)) >= 11
    page.emulate_media(media="print")
    assert not page.locator("#budget").is_visible()
    assert page.locator("#summary").is_visible()


@needs_browser
def test_every_feature_can_be_found(page, quick_regressor):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 30))).add_prefix("protein ")
    page.set_content(DIBReport(quick_regressor().fit(X, X["protein 0"])).to_html())
    assert page.locator("#cards .card:visible").count() == 6
    page.get_by_label("Search matrices").fill("TEIN 29")
    assert page.locator("#cards .card:visible h3").all_inner_texts() == ["protein 29"]
    page.locator("[data-for=features] button").press("Enter")
    assert page.locator("#features tr:visible").count() == 30


@needs_browser
def test_users_text_stays_text_in_a_notebook(page, odd):
    model, X, y, texts = odd
    page.set_content(DIBReport(model, X, y, title=texts[0])._repr_html_())
    frame = page.frames[1]
    frame.locator("#budget").press("End")
    assert frame.inner_text("h1") == texts[0]
    assert set(frame.locator("#cards h3").all_inner_texts()) == set(texts)
    assert all(text in frame.inner_text("#cards table") for text in texts[1:])
    assert frame.evaluate("window.hacked") is None


def test_no_signal_is_said_plainly(shop, quick_regressor):
    X, y = shop[0], pd.Series(np.random.default_rng(0).permutation(shop[1]), name="sales")
    with pytest.warns(NoSignalWarning):
        html = DIBReport(quick_regressor().fit(X, y), X, y).to_html()
    assert "What predicts sales?" in html
    assert "Nothing was found" in html
    assert "Which way" not in html


def test_groups_dates_and_huge_texts_are_bounded(shop, quick_regressor):
    X, y = shop
    X = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X["hour"], unit="D"))
    X = X.replace({"colour": {"red": "r" * 100_000}}).rename(columns={"price": "p" * 100_000})
    model = quick_regressor(feature_groups={"look": ["colour", "open"]}).fit(
        X.drop(columns="hour"), y
    )
    html = DIBReport(model, X.drop(columns="hour"), y).to_html()
    assert "2024-01-08" in html
    assert "r" * 100 not in html
    assert "p" * 100 not in html


def test_a_failed_save_leaves_the_old_report(shop, quick_regressor, tmp_path, monkeypatch):
    def full_disk(path, *args, **kwargs):
        path.write_bytes(b"half")
        raise OSError("no space")

    (tmp_path / "report.html").write_text("old")
    report = DIBReport(quick_regressor().fit(*shop))
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(OSError, match="no space"):
        report.save(tmp_path / "report.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_page_is_one_small_file(shop_model, odd):
    html = DIBReport(shop_model).to_html()
    assert "http" not in html
    assert len(html) < 2e6
    assert DIBReport(odd[0]).to_html().count("</script>") == 2
