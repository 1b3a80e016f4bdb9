"""Standard input may be closed when the command starts."""

import os


def test_closed_standard_input_is_reported_as_one_that_cannot_be_examined(desk):
    said = desk.run("sniff", "-", status=1, preexec_fn=lambda: os.close(0)).said
    assert "standard input: could not examine the file" in said
