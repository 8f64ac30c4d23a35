import pytest

from headrace.errors import ProgramError
from headrace.load import load_text


@pytest.mark.parametrize(
    "option",
    [
        "password='hunter2'",
        'PASSWORD = "hunter2"',
        "url='postgresql://me:hunter2@db/shop'",
        "url='jdbc:postgresql://db/shop?password=hunter2&ssl=true'",
        "`schema.registry.basic.auth.user.info`='me:hunter2'",
    ],
)
def test_an_error_that_quotes_a_line_hides_its_password(option):
    with pytest.raises(ProgramError) as raised:
        load_text(f"CREATE STORE T WITH (type='sql', {option}) (k strnig);")
    *_, line, caret = raised.value.span.excerpt().splitlines()
    assert "hunter2" not in raised.value.render()
    assert line[caret.index("^") :].startswith("strnig")
