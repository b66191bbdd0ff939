import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import FAMILIES, noisy_sine

import jaxpoly as jp

VERSION_1 = Path(__file__).parent / "data" / "model-v1.json"
quick = settings(deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.json"


@pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning")
@settings(quick, max_examples=40)
@given(
    n=st.sampled_from([2, 20]),
    degree=st.sampled_from([0, 3]),
    lam=st.sampled_from([0, 0.1]),
    basis=st.sampled_from(FAMILIES),
    inputs=st.sampled_from([lambda x: x, lambda x: 1.7e9 + 1e3 * x, lambda x: np.c_[x, x**4]]),
    sigma=st.sampled_from([None, 0.3]),
)
def test_a_reloaded_model_is_identical(path, n, degree, lam, basis, inputs, sigma):
    x, y = noisy_sine(n)
    model = jp.fit(inputs(x), y, degree, lam, basis, sigma=sigma)
    model.save(path)
    loaded = jp.load(path)
    for read in (
        lambda m: m(inputs(x)),
        lambda m: m.interval(inputs(x), sigma=sigma),
        lambda m: (m.coef, m.stderr),
        lambda m: (m.r2, m.chi2, m.n, m.dof, m.lam),
    ):
        np.testing.assert_array_equal(read(loaded), read(model))


def test_version_1_still_opens():
    """The file is a quadratic fit to the five readings below."""
    days, readings = np.arange(5), [1.0, 2.1, 4.9, 10.2, 16.8]
    model, (coef, cov) = jp.load(VERSION_1), np.polyfit(days, readings, 2, cov=True)
    np.testing.assert_allclose(
        model(np.datetime64("2024-03-01") + days.astype("m8[D]")), np.polyval(coef, days)
    )
    np.testing.assert_allclose(model.cov, cov[::-1, ::-1])
    half = 4.302652729749462 * np.sqrt(cov[2, 2])  # Student's t on two degrees of freedom
    assert model.interval("2024-03-01", kind="confidence")[1] == pytest.approx(coef[2] + half)
    assert (model.names, model.y_name) == (("day",), "level")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "upgrade"),
        ({"format": "other"}, "not a jaxpoly model"),
        ({"degree": 10**9}, "limit"),
        ({"degree": 3}, "shape"),
        ({"working": [1, None, 2]}, "finite"),
        ({"basis": {"kind": "os.system"}}, "kind"),
    ],
)
def test_damaged_files_are_refused(path, change, message):
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        jp.load(path)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(quick, max_examples=400)
@given(data=st.data(), value=values)
def test_any_edit_gives_a_working_model_or_a_clear_error(path, data, value):
    record = holder = json.loads(VERSION_1.read_text())
    while True:
        key = data.draw(
            st.sampled_from(list(holder if isinstance(holder, dict) else range(len(holder))))
        )
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = value
    path.write_text(json.dumps(record))
    try:
        model = jp.load(path)
    except ValueError as error:
        assert str(path) in str(error)
    else:
        assert "Degree 2" in str(model)
        assert np.shape(model(1 if model.origin is None else "2024-03-02")) == ()


def test_a_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr("jaxpoly._model.storage.MAX_BYTES", VERSION_1.stat().st_size - 1)
    with pytest.raises(ValueError, match="the limit for a model"):
        jp.load(VERSION_1)


@pytest.mark.parametrize("penalised", [False, True])
def test_saving_again_keeps_the_whole_record(path, penalised):
    jp.fit(*noisy_sine(20), 3, 0.1, penalize_intercept=penalised).save(path)
    record = json.loads(path.read_text())
    assert record["penalize_intercept"] is penalised
    jp.load(path).save(path)
    assert json.loads(path.read_text()) == record


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    target = tmp_path / "model.json"
    target.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"model\.json: No space left"):
        jp.load(VERSION_1).save(target)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


ANSWERS = json.loads((VERSION_1.parent / "format-1-answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_version_1_migrates_whole(path, name):
    """The files and the answers were both written by the release that had format 1."""
    model, answers = jp.load(VERSION_1.parent / "format-1" / f"{name}.json"), ANSWERS[name]
    model.save(path)
    assert json.loads(path.read_text())["version"] == 2
    for each in (model, jp.load(path)):
        x = np.array(answers["x"])
        np.testing.assert_allclose(each(x), answers["y"], rtol=1e-13)
        np.testing.assert_allclose(each.interval(x, sigma=0.3), answers["interval"], rtol=1e-13)
        np.testing.assert_allclose(each.stderr, answers["stderr"], rtol=1e-13)
        assert (each.r2, each.errors, each.log) == (answers["r2"], "classical", None)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [None, -1, "x", [], [[]], [[1, 2, 3]], {}, True, 1e308])
def test_damage_to_the_fields_of_version_2_is_refused_or_harmless(path, value):
    x = np.linspace(1, 2, 20)
    settings = {"log": "xy", "weights": "1/x", "through": (1, 3), "robust": True, "errors": "hc3"}
    jp.fit(x, 2 + x + 0.1 * np.sin(99 * x), basis=jp.Spline(5), **settings).save(path)
    text, first = path.read_text(), json.loads(path.read_text())
    places = [(None, "log"), (None, "profile"), (None, "method"), ("basis", "knots")]
    for part, key in [*places, *((p, k) for p in ("method", "statistics") for k in first[p])]:
        record = json.loads(text)
        (record if part is None else record[part])[key] = value
        path.write_text(json.dumps(record))
        try:
            model = jp.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert "spline" in str(model) and np.shape(model.interval(1.5)) == (2,)
