import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from sklearn_dib import DIBReport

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


@needs_browser
def test_the_slider_moves_everything(page, shop_model, tmp_path):
    DIBReport(shop_model).save(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    path = shop_model.information_path_.sort_values("total_kl")
    markers, pictures = [], []
    for budget in (1.5, 6):
        step = int(path["total_kl"].searchsorted(budget))
        point = path.iloc[step]
        page.locator("#budget").fill(str(step))
        assert page.inner_text("#summary").startswith(f"{point['total_kl']:.2f} bits")
        bits = page.locator("#allocation span").all_inner_texts()[1]
        assert float(bits) == pytest.approx(shop_model.feature_kl_["hour"][point.name], abs=0.006)
        labels = page.locator(".card").first.locator("td:first-child").all_inner_texts()
        assert labels == shop_model.at(beta=point["beta"]).value_clusters("hour")["label"].tolist()
        markers.append(float(page.get_attribute("#marker", "cx")))
        pictures.append(page.locator(".card image").first.get_attribute("href"))
    assert markers[0] < markers[1]
    assert pictures[0] != pictures[1]
    page.locator("#budget").press("Home")
    assert page.locator(".card").count() == 0


@needs_browser
def test_users_text_stays_text_in_a_notebook(page, odd):
    model, _, _, texts = odd
    page.set_content(DIBReport(model)._repr_html_())
    frame = page.frames[1]
    frame.locator("#budget").press("End")
    assert set(frame.locator(".card h3").all_inner_texts()) == set(texts)
    assert all(text in frame.inner_text(".card table") for text in texts)
    assert frame.evaluate("window.hacked") is None


def test_the_page_is_one_small_file(shop_model, odd):
    html = DIBReport(shop_model).to_html()
    assert "http" not in html
    assert len(html) < 2e6
    assert DIBReport(odd[0]).to_html().count("</script>") == 2
