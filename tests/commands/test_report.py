import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
import yaml

from hepclass.commands.report.work import report
from hepclass.commands.train.work import train as train_models
from hepclass.errors import InputError
from hepclass.render.saved_plots import draw
from tests.support import hepclass, invoke_json, run, toy_analysis

SAMPLE = "=<img src=x onerror=alert(1)>&amp;"
FEATURE = "../../<b><script>alert(2)</script> $\\frac{$"


def without_plots(analysis):
    return report(analysis, plots=False)


def page(config):
    return (config.parent / "out/report.html").read_text(encoding="utf-8")


def stamps(folder):
    return {
        path: path.stat().st_mtime_ns
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A whole run, in which users' names try to be markup, formulae and paths."""
    folder = tmp_path_factory.mktemp("report") / "a/b/analysis"
    config = toy_analysis(
        folder,
        features=["x0", {FEATURE: "x1"}],
        plots={"label": "<i>$x$", "dpi": 60},
    )
    settings = yaml.safe_load(config.read_text())
    settings["data"]["samples"]["bkg"]["group"] = SAMPLE
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    hepclass("run", config, "--threads", 2)
    return config


@pytest.fixture
def config(finished, tmp_path):
    shutil.copytree(finished.parent, tmp_path / "copy")
    return tmp_path / "copy" / finished.name


def test_the_result_repeats_the_stages_and_is_not_written_twice(finished):
    out = finished.parent / "out"
    before = stamps(out)
    result = invoke_json("report", finished)["models"]["fisher"]
    assert stamps(out) == before
    stored = {
        stage: json.loads((out / stage / "summary.json").read_text())["models"]["fisher"]
        for stage in ("roc", "significance")
    }
    assert result["auc"] == stored["roc"]["auc"]
    assert result["expected_z"] == stored["significance"]["expected_z"]
    assert result["counting_z"] == stored["significance"]["counting"]["expected_z"]
    assert not any("observed" in key for key in result)


def test_names_stay_text_and_inside_the_folder(finished):
    class Reader(HTMLParser):
        tags, words = set(), []

        def handle_starttag(self, tag, attrs):
            self.tags.add(tag)
            assert not any(name.startswith("on") for name, _ in attrs)

        def handle_data(self, data):
            self.words.append(data)

    Reader().feed(page(finished))
    assert not Reader.tags & {"script", "b", "i"}
    assert {SAMPLE, FEATURE} <= set(Reader.words)
    out = finished.parent / "out"
    outside = {path.name for path in stamps(finished.parents[3]) if out not in path.parents}
    assert outside == {"toy.yaml", "sig.parquet", "bkg.parquet", "obs.parquet"}
    assert f"'{SAMPLE}" in (out / "significance/tables/yields.csv").read_text()


def test_the_page_loads_in_a_browser_without_errors_or_requests(finished, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on the PATH")
    out, events, requests = finished.parent / "out", [], []
    mailed = Path(shutil.copy(out / "report.html", tmp_path))
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        tab = browser.new_page(viewport={"width": 800, "height": 600})
        for kind in ("console", "pageerror", "dialog", "requestfailed"):
            tab.on(kind, lambda event: events.append(str(event)))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(mailed.as_uri())
        titles = tab.locator("h2").all_inner_texts()
        widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
        links = tab.evaluate("[...document.links].map(link => link.getAttribute('href'))")
        overflow = tab.evaluate("document.documentElement.scrollWidth - innerWidth")
        targets = tab.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
        for path in ("roc/plots/roc.pdf", "report/tables/result.csv"):
            with tab.expect_download() as download:
                tab.locator(f"a[download='{Path(path).name}']").first.click()
            assert Path(download.value.path()).read_bytes() == (out / path).read_bytes()
        tab.set_viewport_size({"width": 390, "height": 700})
        tab.evaluate("scrollTo(0, 0)")
        overflow = max(overflow, tab.evaluate("document.documentElement.scrollWidth - innerWidth"))
        status = tab.locator("#status").bounding_box()
        folded = tab.locator("pre").is_visible()
        tab.emulate_media(media="print")
        tab.set_viewport_size({"width": 688, "height": 1000})  # A4 inside its margins
        printed = tab.locator("pre").is_visible()
        ends = tab.locator("table").evaluate_all("a => a.map(t => t.getBoundingClientRect().right)")
        browser.close()
    assert status["y"] + status["height"] < 700
    assert (folded, printed) == (False, True)
    assert max(ends) <= 689
    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [mailed.as_uri()]
    assert titles[:4] == ["Result", "Can it be trusted?", "What limits it", "Model comparison"]
    assert titles[-1] == "Provenance"
    assert len(widths) == len(list(out.glob("*/plots/*.pdf"))) > 10
    assert min(widths) > 200
    assert all(link.startswith("data:") or link[1:] in targets for link in links)
    assert overflow <= 0


def test_a_report_never_trains(config):
    with pytest.raises(InputError, match="hepclass train"):
        run(without_plots, config, "models.fisher.features=x0")


def test_a_blind_report_leaves_nothing_of_an_unblinded_one(config):
    out = config.parent / "out"
    blind = json.loads((out / "significance/summary.json").read_text())["models"]
    opened = run(without_plots, config, "plots.pdf=false", unblind=True)
    assert opened.models["fisher"].observed_z is not None
    assert "Observed Z" in page(config)
    assert ">Unblinded<" in page(config)
    run(
        lambda analysis: draw(analysis, analysis.config, ["significance"]),
        config,
        "plots.pdf=false",
    )
    assert list(out.glob("significance/plots/*.png"))
    assert run(without_plots, config).models["fisher"].observed_z is None
    assert "Observed" not in page(config)
    assert "<img" not in page(config)
    assert json.loads((out / "significance/summary.json").read_text())["models"] == blind
    assert not list(out.glob("significance/plots/*"))
    assert list(out.glob("roc/plots/*.pdf"))  # Still current, so left alone


def test_toys_are_kept_until_something_else_changes(config):
    def toys():
        summary = json.loads((config.parent / "out/significance/summary.json").read_text())
        return summary["models"]["fisher"].get("toys", {}).get("n")

    run("significance", config, "significance.toys=200")
    run(without_plots, config)
    assert toys() == 200
    run(without_plots, config, "significance.systematics.xsec={samples: [bkg], norm: 0.1}")
    assert toys() is None


def test_cv_is_shown_while_it_is_current(config):
    assert "Cross-validation" not in page(config)
    run("cv", config, "cv.folds=3")
    run(without_plots, config)
    assert "3-fold cross-validation" in page(config)
    run(train_models, config, "models.fisher.features=x0")
    run(without_plots, config, "models.fisher.features=x0")
    assert "Cross-validation" not in page(config)


def test_plot_settings_redraw_the_plots_and_refit_nothing(config):
    def redraw(analysis):
        for stage in ("roc", "significance"):
            analysis.summary(stage)
        draw(analysis, analysis.config, ["roc", "significance"])

    out = config.parent / "out"
    before, picture = stamps(out), (out / "roc/plots/efficiency_fisher_mass.png").read_bytes()
    run(
        redraw,
        config,
        "plots.style=ATLAS",
        "plots.pdf=false",
        "plots.axes.mass={title: m, unit: GeV}",
        "plots.processes.sig={label: X, color: gold}",
        f"plots.order={json.dumps([SAMPLE])}",
    )
    changed = {path for path, time in stamps(out).items() if before[path] != time}
    folders = {out / "roc/plots", out / "significance/plots", out / ".hepclass"}
    assert {path.parent for path in changed} == folders
    assert changed >= {*out.glob("roc/plots/*"), *out.glob("significance/plots/*")}
    assert (out / "roc/plots/efficiency_fisher_mass.png").read_bytes() != picture
