import numpy as np
import pytest

from hepclass.config.plots import PlotSettings
from hepclass.errors import HepclassError, InputError
from hepclass.render.drawing.batch import Job, draw_all
from hepclass.render.drawing.extent import Scale
from hepclass.render.drawing.render import build, save, styled
from hepclass.render.drawing.style import colors_of
from hepclass.render.drawing.ticks import choose_ticks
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
from tests.render.gallery import EDGES, FALLING, gallery, roc, spectrum

PLAIN = PlotSettings()


def drawn(figure, settings=PLAIN):
    with styled(settings):
        canvas = build(figure, settings)
        canvas.canvas.draw()
        shown = [text for axes in canvas.axes for text in axes.texts]
        shown += [text for axes in canvas.axes if axes.legend_ for text in axes.legend_.texts]
        return canvas, {
            text.get_text(): text.get_window_extent() for text in shown if text.get_text()
        }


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
def test_all_text_is_on_the_page_after_a_round_trip(figure):
    (restored,) = load_figures(dump([figure]))
    canvas, texts = drawn(restored)
    for words, box in texts.items():
        assert canvas.bbox.contains(*box.min), words
        assert canvas.bbox.contains(*box.max), words


def test_tick_labels_stand_where_their_values_are_drawn():
    line = Line([0, 50], [1, 1000])
    canvas, texts = drawn(Figure("a", [Panel(Axis("x"), Axis("y", log=True), [line])]))
    x, y = canvas.axes[-1].transData.transform((30, 1))
    assert texts["30"].intervalx.mean() == pytest.approx(x, abs=2)
    assert texts["1"].intervaly.mean() == pytest.approx(y, abs=4)


@pytest.mark.parametrize(
    ("low", "high"), [(0, 3e-7), (-4e9, 1e9), (0.99991, 0.99999), (1e6, 1e6 + 1)]
)
def test_tick_labels_and_their_factor_give_the_values(low, high):
    ticks = choose_ticks(Axis(), Scale(low, high, log=False), most=6)
    shift, _, power = ticks.suffix.translate(
        str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", " ,")
    ).partition("/10")
    read = [
        float(label.text.replace("−", "-")) * 10.0 ** int(power or 0) - float(shift or 0)
        for label in ticks.labels
    ]
    assert len(read) > 2
    assert read == pytest.approx(ticks.major, abs=(high - low) * 1e-6, rel=0)


@pytest.mark.parametrize("log", [False, True])
def test_the_legend_covers_nothing(log):
    rising = Histogram(EDGES, FALLING[::-1], label="rising", filled=True)
    canvas, _ = drawn(Figure("a", [Panel(Axis(), Axis(log=log), [rising])]))
    axes = canvas.axes[-1]
    assert axes.legend_.get_window_extent().y0 > axes.transData.transform((200, FALLING[0]))[1]


def test_a_fixed_range_is_kept_when_a_corner_is_free():
    axes = drawn(Figure("a", [roc()]))[0].axes[-1]
    assert axes.get_ylim() == (0, 1)
    assert axes.legend_.get_window_extent().y1 < axes.bbox.intervaly.mean()


def test_names_are_drawn_as_text(tmp_path):
    name = r"_$\frac{ $ 质量"
    panels = [
        Panel(Axis(feature=name), Axis(name), [Line([0, 1], [0, 1], label=name)], notes=[name]),
        Panel(Axis(), Axis(), [Bars([name], [1], label=name)], title=name),
        Panel(Axis(), Axis(), [HeatMap([name], [name], [[1]], label=name)], title=name),
    ]
    settings = PlotSettings(label=name, axes={name: {"unit": "$"}})
    with styled(settings):
        save(Figure("a", panels), settings, tmp_path / "a.b")
    assert (tmp_path / "a.b.pdf").read_bytes().startswith(b"%PDF")
    assert r"_\$\frac{ \$ 质量" in drawn(Figure("a", panels[:1]))[1]


@pytest.mark.parametrize("log", [False, True])
def test_empty_constant_negative_and_missing_values_are_drawn(log):
    layers = [
        [],
        [Line([], []), Points([1], [None], error=[None]), Reference("x", None)],
        [Line([2, 2], [0, 0], label="flat"), Band([0, 1], [np.nan], [np.inf])],
        [Stack([0, 1, 2], [[-1, 0], [0, 0]], ["a", "b"], error=[1, 0]), Stack([0, 1], [], [])],
        [Bars([], [])],
        [Bars(["a"], [0], error=[None])],
    ]
    panels = [Panel(Axis(log=log), Axis(log=log), each) for each in layers]
    canvas, _ = drawn(Figure("a", panels))
    assert np.isfinite([axes.axis() for axes in canvas.axes]).all()


def test_several_processes_draw_the_same_files_as_one(tmp_path):
    for processes in (1, 2):
        (folder := tmp_path / str(processes)).mkdir()
        jobs = [Job(Figure(name, [roc()] * 4), folder / name) for name in "ab"]
        draw_all(jobs, PLAIN, processes=processes, scratch=folder)
    assert (tmp_path / "2/share0.json").exists()
    for name in ("a.png", "b.png", "a.pdf", "b.pdf"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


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
    assert caught.value.at == ("plots", "axes", "mass")


def test_a_process_keeps_its_colour_wherever_it_lies_in_the_pile():
    (one,) = colors_of([Stack([0, 1], [[1], [2]], ["top", "Z"])])
    (other,) = colors_of([Stack([0, 1], [[1], [2], [3]], ["Z", "top", "H"], signals=1)])
    ((signal,),) = colors_of([Line([], [], color="signal")])
    assert other == [*one[::-1], signal]
    assert len(set(other)) == 3


def test_a_legend_of_many_processes_still_names_the_data():
    names = [f"process {index}" for index in range(30)]
    stack = Stack(EDGES, [FALLING] * len(names), names)
    data = Points(EDGES[1:], FALLING, color="data", label="Data")
    _, texts = drawn(Figure("many", [Panel(Axis("x"), Axis("y"), [stack, data])]))
    assert {"process 29", "and 8 more", "Data"} <= texts.keys()
    assert sum(name in texts for name in names) == 22
