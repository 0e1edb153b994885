import pytest

from eval_sandbox.model.paths import covers
from eval_sandbox.model.patterns import compile_pattern, search


@pytest.mark.parametrize(
    ("pattern", "path", "covered"),
    [
        ("./a.py", "a.py", True),
        ("a.py", "a.py.old", False),
        ("src/", "src/x/a", True),
        ("src/*", "src/x/a", False),
        ("src/**", "src/.x/a", True),
        ("*/lib", "a/lib/b", True),
        ("app/[id]", "app/[id]/page.js", True),
        (".", "anything", True),
    ],
)
def test_paths_match_on_whole_segments_or_as_globs(pattern, path, covered):
    assert covers([pattern], path) == covered


@pytest.mark.parametrize(
    ("pattern", "flags", "text", "found"),
    [
        ("a$", "", "a\n", False),
        ("a$", "m", "a\r\nb", True),
        ("^b", "", "a\nb", False),
        (r"\$[$]", "", "$$", True),
        ("a[^]b", "", "a\nb", True),
        (r"(?<x>a)\k<x>", "", "aa", True),
    ],
)
def test_patterns_mean_what_they_do_in_javascript(pattern, flags, text, found):
    assert search(pattern, text, flags) == found


@pytest.mark.parametrize("pattern", ["(", "a{99999999999}", "((a{999}){999}){999}"])
def test_bad_patterns_are_refused(pattern):
    with pytest.raises(ValueError, match=r"missing|repeats"):
        compile_pattern(pattern)
