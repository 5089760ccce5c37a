from pathlib import Path

from tfrepl.commands.help import command_list
from tfrepl.render.help import reference_page


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "commands.md"
    advice = "Run: python -m tfrepl.commands.help > docs/commands.md"
    assert page.read_text(encoding="utf-8") == reference_page(command_list()), advice
