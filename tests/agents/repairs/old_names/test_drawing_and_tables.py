import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tfspecs import agents


@pytest.fixture(autouse=True, scope="module")
def installed():
    with agents.installed():
        yield


@pytest.mark.parametrize("load", [ImageFont.load_default, ImageFont.load_default_imagefont])
def test_text_that_is_drawn_at_the_origin_fits_in_its_size(load):
    image, font = Image.new("L", (200, 100)), load()
    draw = ImageDraw.Draw(image)
    draw.text((0, 0), "Age: 7", fill=255, font=font)
    width, height = draw.textsize("Age: 7", font)
    _, _, right, bottom = image.getbbox()
    assert 0 <= width - right <= 2
    assert 0 <= height - bottom <= 2
    assert font.getsize("Age: 7") == (width, height)
    line = font.getsize("A")[1]
    assert draw.textsize("Age: 7\nA", font, spacing=3) == (width, 2 * line + 3)


def test_a_figure_gives_its_pixels():
    agg = pytest.importorskip("matplotlib.backends.backend_agg")
    canvas = agg.FigureCanvasAgg(
        pytest.importorskip("matplotlib.figure").Figure((3, 2), dpi=1, facecolor="red")
    )
    canvas.set_window_title("it has no window")
    canvas.draw()
    assert np.frombuffer(canvas.tostring_rgb(), np.uint8).tolist() == [255, 0, 0] * 6


def test_rows_are_appended_to_a_table():
    pandas = pytest.importorskip("pandas")
    empty = pandas.DataFrame(columns=["step", "loss"])
    table = empty.append({"loss": 0.5, "step": 1}, ignore_index=True)
    table = table.append([{"loss": 0.25, "step": 2}], ignore_index=True)
    table = table.append(pandas.Series({"loss": 0.0, "step": 3}, name="last"))
    assert dict(table["step"].iteritems()) == {0: 1, 1: 2, "last": 3}
    assert list(table) == ["step", "loss"]
    assert table["loss"].dtype == np.float64
    assert len(table.append([table, table])) == 9
    assert empty.empty
    with pytest.raises(TypeError, match="ignore_index"):
        table.append({"loss": 1.0})


def test_a_library_that_asks_does_not_see_an_old_method():
    ask = compile("hasattr(draw, 'textsize')", "site-packages/library.py", "eval")
    assert not eval(ask, {"draw": ImageDraw.Draw(Image.new("L", (1, 1)))})
