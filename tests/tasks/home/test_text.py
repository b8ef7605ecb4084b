import pytest

from regimes.tasks.home.text import decode

TEXTS = ['sign = "£"\n', "£", '# café\n[a]\nb = "€ ü"\n', '"Date";"Clôture"\n', "€uro,“é”\n", "# coding: cp850\n£", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_comes_back_as_it_was_saved(encoding):
    assert [decode(text.encode(encoding)).text for text in TEXTS] == TEXTS


def test_a_comment_in_another_script_leaves_the_rest_whole():
    assert decode("# 設定。\nlimit = 3\n".encode("shift_jis")).text.endswith("\nlimit = 3\n")
