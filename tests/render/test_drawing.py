import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.font_manager import FontProperties, findfont

from hepclass.config.plots import PlotSettings
from hepclass.errors import HepclassError, InputError
from hepclass.render.drawing.batch import Job, draw_all
from hepclass.render.drawing.canvas import build, save_all, styled
from hepclass.render.figure import (
    Axis,
    Band,
    Bars,
    Figure,
    HeatMap,
    Histogram,
    Line,
    Panel,
    Points,
    Reference,
    Stack,
    dump,
    load_figures,
)
from tests.render.gallery import EDGES, FALLING, crowded, gallery, roc, spectrum
from tests.support import results_in

PLAIN = PlotSettings()


def drawn(figure, settings=PLAIN):
    """The page, and the box of each title, note and legend entry on it."""
    with styled(settings):
        page = build(figure, settings)
        page.canvas.draw()
        shown = [*page.texts]
        for axes in page.axes:
            shown += [*axes.texts, axes.xaxis.label, axes.yaxis.label]
            shown += axes.get_legend().get_texts() if axes.get_legend() else []
        return page, {
            words: each.get_window_extent() for each in shown if (words := each.get_text().strip())
        }


def first_axes(panel):
    return drawn(Figure("a", [panel]))[0].axes[0]


def tick_labels(along):
    low, high = sorted(along.get_view_interval())
    ticks = zip(along.get_majorticklocs(), along.get_ticklabels(), strict=True)
    return {place: label for place, label in ticks if low <= place <= high}


@pytest.mark.parametrize("style", ["ALICE", "ATLAS", "CMS", "LHCb"])
def test_the_label_and_the_axis_titles_come_from_the_config(style):
    axes = {"mass": {"title": r"$m_{4\ell}$", "unit": "GeV"}}
    settings = PlotSettings(style=style, label="Internal", luminosity=139, energy=13.6, axes=axes)
    _, texts = drawn(Figure("a", [spectrum(log=True)]), settings)
    assert {style, "Simulation Internal", "139 fb⁻¹ (13.6 TeV)", r"$m_{4\ell}$ [GeV]"} <= set(texts)


def test_a_plot_with_data_is_not_called_simulation():
    _, texts = drawn(Figure("a", [roc()], data=True), PlotSettings(label="Open Data"))
    assert "Open Data" in texts


@pytest.mark.parametrize("figure", gallery(), ids=lambda figure: figure.name)
def test_no_text_is_cut_off_or_overlaps_after_a_round_trip(figure):
    (restored,) = load_figures(dump([figure]))
    page, texts = drawn(restored, PlotSettings(style="CMS", label="Preliminary", luminosity=138))
    pixels = np.asarray(page.canvas.buffer_rgba())
    assert (pixels[[0, -1]] == 255).all()
    assert (pixels[:, [0, -1]] == 255).all()
    for words, box in texts.items():
        assert page.bbox.contains(*box.min), words
        assert page.bbox.contains(*box.max), words
    for one, other in combinations(texts, 2):
        assert not texts[one].padded(-1).overlaps(texts[other].padded(-1)), (one, other)


@pytest.mark.parametrize(
    ("low", "high"), [(0, 3e-7), (-4e9, 1e9), (0.99991, 0.99999), (1e7, 1e7 + 1), (-3e5, 4e5)]
)
def test_tick_labels_stay_apart_and_give_the_values_with_the_factor_in_the_title(low, high):
    axes = first_axes(Panel(Axis("x"), Axis(), [Line([low, high], [0, 1])]))
    title = axes.get_xlabel().replace("−", "-").replace(r"\mathdefault", "")
    factor = re.search(r"\\times\{10\^\{(-?\d+)", title)
    offset = re.search(r"\+10\^\{(\d+)", title)
    labels = tick_labels(axes.xaxis)
    read = [
        float(re.search(r"-?[\d.]+", label.get_text().replace("−", "-"))[0])
        * 10.0 ** int(factor[1] if factor else 0)
        + (10.0 ** int(offset[1]) if offset else 0)
        for label in labels.values()
    ]
    assert len(read) > 2
    assert read == pytest.approx(list(labels), abs=(high - low) * 1e-6, rel=0)
    boxes = [label.get_window_extent() for label in labels.values()]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("log", [False, True])
def test_the_legend_covers_nothing(log):
    rising = Histogram(EDGES, FALLING[::-1], label="rising", filled=True)
    axes = first_axes(Panel(Axis(), Axis(log=log), [rising]))
    assert axes.get_legend().get_window_extent().y0 > axes.transData.transform((200, FALLING[0]))[1]


def test_a_fixed_range_is_kept_when_a_corner_is_free():
    axes = first_axes(roc())
    assert axes.get_ylim() == (0, 1)
    assert axes.get_legend().get_window_extent().y1 < axes.bbox.intervaly.mean()


def test_an_error_bar_that_nearly_reaches_zero_does_not_set_a_log_range():
    points = Points([0, 1, 2], [1, 100, 0], error=[1 - 1e-6, 10, 1])
    low, high = first_axes(Panel(Axis(), Axis(log=True), [points])).get_ylim()
    assert 0.3 < low < 1
    assert 110 < high < 200


def test_each_process_of_a_stack_has_its_own_height_and_colour_in_the_legend():
    stack = Stack([0, 1], [[1], [2], [4]], ["Z", "top", "H"], signals=1)
    page, _ = drawn(Figure("a", [Panel(Axis(), Axis(), [stack])]))
    axes, pixels = page.axes[0], np.asarray(page.canvas.buffer_rgba())[::-1] / 255
    legend = axes.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["H", "top", "Z"]
    for handle, height in zip(legend.legend_handles, (5, 2, 0.5), strict=True):
        x, y = axes.transData.transform((0.3, height)).astype(int)
        assert to_hex(pixels[y, x]) == to_hex(handle.get_facecolor())


def test_bars_stand_in_the_row_of_their_name():
    bars = [Bars(["a", "b"], [1, -2]), Bars(["c", "a"], [3, 4])]
    axes = first_axes(Panel(Axis(), Axis(), bars))
    rows = {place: label.get_text() for place, label in tick_labels(axes.yaxis).items()}
    found = {(rows[round(bar.get_center()[1])], bar.get_width()) for bar in axes.patches}
    assert found == {("a", 1), ("b", -2), ("c", 3), ("a", 4)}
    assert axes.yaxis_inverted()
    assert axes.get_xlim()[0] < -2


def test_names_are_drawn_as_text(tmp_path):
    name = r"_$\frac{ $ 质量"
    panels = [
        Panel(Axis(feature=name), Axis(name), [Line([0, 1], [0, 1], label=name)], notes=[name]),
        Panel(Axis(), Axis(), [Bars([name], [1], label=name)], title=name),
        Panel(Axis(), Axis(), [HeatMap([name], [name], [[1]], label=name)], title=name),
    ]
    settings = PlotSettings(label=name, axes={name: {"unit": "$"}})
    save_all([(Figure("a", panels), tmp_path / "a.b")], settings)
    assert (tmp_path / "a.b.pdf").read_bytes().startswith(b"%PDF")
    assert r"_\$\frac{ \$ 质量" in drawn(Figure("a", panels[:1]))[1]


@pytest.mark.parametrize("log", [False, True])
def test_empty_constant_negative_and_missing_values_are_drawn(log):
    layers = [
        [],
        [Line([], []), Points([1], [None], error=[None]), Reference("x", None)],
        [Line([2, 2], [0, 0], label="flat"), Band([0, 1], [np.nan], [np.inf])],
        [Stack([0, 1, 2], [[-1, 0], [0, 0]], ["a", "b"], error=[1, 0]), Stack([0, 1], [], [])],
        [Histogram([0, 1, 2], [None, 0], error=[None, -1], filled=True)],
        [Points([1, 2], [1, np.inf], error=[np.inf, 1], error_up=[1, None], label="a")],
        [Bars([], [])],
        [Bars(["a"], [0], error=[None])],
    ]
    panels = [Panel(Axis(log=log), Axis(log=log), each) for each in layers]
    panels.append(replace(panels[3], y=Axis(log=log, limits=(0, None))))
    panels.append(replace(panels[2], y=Axis(log=log, limits=(None, -1))))
    page, _ = drawn(Figure("a", panels))
    assert np.isfinite([axes.axis() for axes in page.axes]).all()


def files_drawn_by(processes, folder):
    """Digests of the files: pytest is slow to show how two pictures' bytes differ."""
    (plots := folder / f"plots{processes}").mkdir()
    jobs = [Job(Figure(name, [roc()] * 4), plots / name) for name in "ab"]
    draw_all(jobs, PLAIN, processes=processes, scratch=folder)
    return results_in(plots)


def test_several_processes_draw_the_same_files_as_one(tmp_path):
    alone = files_drawn_by(1, tmp_path)
    assert {"a.png", "b.png", "a.pdf", "b.pdf"} <= alone.keys()
    assert files_drawn_by(2, tmp_path) == alone
    assert (tmp_path / "share1.json").exists()


def test_plots_keep_their_font_when_a_copy_that_matplotlib_remembers_is_gone(tmp_path, monkeypatch):
    (fonts := tmp_path / "fonts").mkdir()
    with styled(PLAIN):
        copy = shutil.copy(findfont(FontProperties()), fonts)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path / "cache"))
    subprocess.run([sys.executable, "-c", "import matplotlib.font_manager"], check=True)
    (cache,) = (tmp_path / "cache").glob("fontlist*.json")
    assert copy in cache.read_text()
    shutil.rmtree(fonts)
    files_drawn_by(2, tmp_path)  # The second process reads that cache, and draws b.
    embedded = re.findall(rb"/FontName /\w+\+([\w-]+)", (tmp_path / "plots2/b.pdf").read_bytes())
    assert set(embedded) == {b"TeXGyreHeros-Regular", b"TeXGyreHeros-Italic"}


def test_a_failure_in_another_process_is_reported(tmp_path):
    jobs = [Job(Figure("a", [roc()] * 4), stem) for stem in (tmp_path / "a", tmp_path / "no/b")]
    with pytest.raises(HepclassError, match="No such file"):
        draw_all(jobs, PlotSettings(pdf=False), processes=2, scratch=tmp_path)


def test_bad_math_in_a_title_names_its_setting(tmp_path):
    settings = PlotSettings(axes={"mass": r"$\nonsense$"})
    with pytest.raises(InputError, match="nonsense") as caught:
        draw_all(
            [Job(Figure("a", [roc()]), tmp_path / "a")], settings, processes=1, scratch=tmp_path
        )
    assert caught.value.at == ("plots", "axes", "mass", "title")
    assert "Exception" not in str(caught.value)


def test_a_process_keeps_its_colour_at_any_place_in_the_stack():
    def colours(layer):
        legend = first_axes(Panel(Axis(), Axis(), [layer])).get_legend()
        pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
        return {text.get_text(): to_hex(handle.get_facecolor()) for text, handle in pairs}

    one = colours(Stack([0, 1], [[1], [2]], ["top", "Z"]))
    other = colours(Stack([0, 1], [[1], [2], [3]], ["Z", "top", "H"], signals=1))
    signal = colours(Histogram([0, 1], [1], label="H", color="signal", filled=True))
    assert other == one | signal
    assert len(set(other.values())) == 3


def test_a_legend_of_many_processes_names_the_data_and_covers_nothing():
    page, texts = drawn(Figure("many", [crowded(), Panel(Axis(), Axis(), [])]))
    assert {"process 29", "19 others", "Uncertainty", "Signal", "Data"} <= texts.keys()
    assert sum(words.startswith("process") for words in texts) == 11
    axes = page.axes[0]
    total = np.sum(crowded().layers[0].values, axis=0)
    assert axes.patches[0].get_data().values == pytest.approx(total)
    lines = [Line([0, 1], [0, at], label=str(at)) for at in range(30)]
    assert "and 7 more" in drawn(Figure("a", [Panel(Axis(), Axis(), lines)]))[1]
    highest = axes.transData.transform((100, 1.1 * 1.4 * FALLING[0]))[1]
    assert axes.get_legend().get_window_extent().y0 > highest


def test_a_process_has_its_label_colour_and_place_on_every_plot():
    processes = {"top": {"label": r"$t\bar{t}$", "color": "gold"}, "a$": "Z+jets"}
    settings = PlotSettings(processes=processes, order=["a$", "top"])
    stack = Stack([0, 1], [[1], [2], [3]], ["a$", "top", "rare"])
    line = Line([0, 1], [0, 1], label="top (AUC 0.9)", color=0, process="top")
    page, _ = drawn(
        Figure("a", [Panel(Axis(), Axis(), [each]) for each in (stack, line)]), settings
    )
    stacked, single = (axes.get_legend() for axes in page.axes)
    assert [each.get_text() for each in stacked.get_texts()] == ["Z+jets", r"$t\bar{t}$", "rare"]
    assert single.get_texts()[0].get_text() == r"$t\bar{t}$ (AUC 0.9)"
    assert to_hex(stacked.legend_handles[1].get_facecolor()) == to_hex("gold")
    assert to_hex(single.legend_handles[0].get_color()) == to_hex("gold")


def test_panels_about_a_process_have_its_label_and_place():
    settings = PlotSettings(processes={"top": r"$t\bar{t}$"}, order=["Z", "top"])
    panels = [Panel(Axis(), Axis(), [], title="b$", process=name) for name in ("H", "top", "Z")]
    page, _ = drawn(Figure("a", panels), settings)
    titles = [axes.texts[0].get_text() for axes in page.axes]
    assert titles == [r"b\$: H", r"b\$: Z", r"b\$: $t\bar{t}$"]


def test_a_wrong_colour_is_named():
    with pytest.raises(InputError, match="'golden' is not a colour"):
        save_all([], PlotSettings(processes={"top": {"color": "golden"}}))


def test_a_plot_comes_with_its_numbers_and_marks_empty_bins(tmp_path):
    layers = [
        Stack([0, 1, 3], [[1, 2], [30, 4]], ["=a", "b"], error=[0.5, 0.25]),
        Points([0.5, 2], [28, 0], error=[5, 0], label="Data", color="data"),
    ]
    figure = Figure("a", [Panel(Axis("m"), Axis("Events", log=True), layers)])
    save_all([(figure, tmp_path / "a")], PlotSettings(pdf=False))
    numbers = pd.read_csv(tmp_path / "a.csv").groupby("series")
    total = numbers.get_group("Total")[["from", "to", "values", "error"]]
    assert total.to_numpy().tolist() == [[0, 1, 31, 0.5], [1, 3, 6, 0.25]]
    assert list(numbers.get_group("'=a")["values"]) == [1, 2]
    assert list(numbers.get_group("Data")["y"]) == [28, 0]
    (marks,) = (each for each in drawn(figure)[0].axes[0].lines if each.get_marker() == "v")
    assert list(marks.get_xdata()) == [2]
