import pytest

from sectio.errors import SectioError
from sectio.training.holdout import held_out_cases


def test_a_fifth_of_the_cases_is_held_out_whatever_their_order():
    slides = [(f"case {number // 3}", ["Tissue"]) for number in range(60)]
    assert len(held_out_cases(slides)) == 4
    assert held_out_cases(slides) == held_out_cases(reversed(slides))


def test_each_kind_of_label_is_judged_and_none_is_lost_to_training():
    kinds = {"rare": ["Nerve"], "p1": ["positive"], "p2": ["positive"], **{f"n{n}": ["negative"] for n in range(3)}}
    assert sorted(kinds[case] for case in held_out_cases(kinds.items())) == [["negative"], ["positive"]]


def test_one_case_cannot_be_divided():
    with pytest.raises(SectioError, match="at least two cases"):
        held_out_cases([("a", ["Tissue"]), ("a", ["Tissue"])])
    with pytest.raises(SectioError, match="second case with: Stroma, Tumor"):
        held_out_cases([("a", ["Tumor"]), ("b", ["Stroma"])])
