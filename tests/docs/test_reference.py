import re
from pathlib import Path

from docs import api_reference, generate
from trainer import api

#: Public names that still lack a docstring or a `#:` comment.
KNOWN_GAPS = ()


def test_the_reference_pages_are_current():
    stored = {path.name: path.read_text(encoding="utf-8") for path in generate.FOLDER.glob("*.md")}
    assert stored == generate.render_pages(), "Run `make docs`."


def test_every_name_of_the_api_is_documented():
    page = Path(generate.__file__).with_name("components.md").read_text(encoding="utf-8")
    assert set(api.__all__) - set(re.findall(r"`(\w+)`", page)) == set()


def test_every_public_member_has_a_docstring_or_a_comment():
    assert [name for name in api_reference.undocumented() if name not in KNOWN_GAPS] == []


def test_members_are_read_from_docstrings_comments_and_descriptions():
    members = {
        f"{entry.name}.{member.name}": member
        for entry in api_reference.entries("trainer.api")
        for member in entry.members
    }
    assert members["Scheduler.rate"].signature == "rate(step: int) -> float"
    assert members["Scheduler.rate"].text == api.Scheduler.rate.__doc__
    assert members["Layer.per_sample"].signature == "per_sample: bool"
    assert "inputs" in members["Layer.input_count"].text
    assert members["DataSet.scale"].text == api.DataSet.model_fields["scale"].description
    assert "Realizer.before" in members  # Of a base class that has no entry.
