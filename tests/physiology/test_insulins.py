import pytest

from dosefit import InputError
from dosefit.physiology.insulins import FAST, LONG_ACTING, insulin_in, long_acting_insulin

NAMES = {
    "glargine": ["Lantus SoloStar", "insulina glargina", "Lantis 300 units pen", "Лантус"],
    "glargine-u300": ["Toujeo (insulin glargine)", "glargine U-300", "Glargine 300 U/mL"],
    "degludec": ["Tresiba U100", "TresibaFlexTouch", "Tresiba 200 U, and more"],
    "degludec-u200": ["Tresiba U200", "Tresiba 200", "insulin degludec 200 units/mL"],
    "glargine-u300-max": ["Toujeo Max SoloStar", "Toujeo DoubleStar (insulin glargine)"],
    "icodec with semaglutide": ["Kyinsu", "IcoSema"],
    "nph": ["Humulin N", "human NPH", "Humulin I", "Insuman Basal"],
    "regular": ["Humulin R", "Insuman Rapid", "human insulin"],
    "rapid": ["Humalog U-200", "NovoRapid", "Rapid-acting"],
    "ultra-rapid": ["Fiasp (insulin aspart)", "ultra rapid lispro"],
    "premixed human 70/30": ["Novolin 70/30", "Humulin 30/70",
                             "Humulin M3", "Mixtard", "Novolin 30R"],
    "premixed human 75/25": ["Insuman Comb 25"],
    "premixed aspart 70/30": ["NovoMix 30", "NovoLog Mix 70/30", "novomix30 flexpen"],
    "premixed aspart with 70 % fast": ["NovoMix 70"],
    "premixed lispro 75/25": ["Humalog Mix25", "Humalog Mix 75/25"],
    "premixed degludec/aspart 70/30": ["Ryzodeg", "insulin degludec/insulin aspart"],
    "degludec with liraglutide": ["Xultophy 100/3.6", "degludec / liraglutide"],
    "glargine with lixisenatide": ["Soliqua 100/33 (insulin glargine)"],
    None: ["Humalog Mix", "Humulin R U-500", "Lantus or Humalog", "Humulin", "Humulin night",
           "liraglutide", "Novolin"],
}  # fmt: skip


@pytest.mark.parametrize(("text", "name"), [(t, n) for n, texts in NAMES.items() for t in texts])
def test_names_as_people_write_them(text, name):
    assert getattr(insulin_in(text), "name", None) == name


def test_every_insulin_is_found_by_its_own_name():
    assert all(
        insulin_in(f"{i.name} (U)") is i for i in (*FAST, *LONG_ACTING) if i.fast_share < 0.7
    )
    assert all(long_acting_insulin(i.name) is i for i in LONG_ACTING)


def test_an_option_is_not_guessed():
    with pytest.raises(InputError):
        long_acting_insulin("Lantis")
