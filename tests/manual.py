"""The code in a page of the manual."""

import re
import shlex


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = [line for block in examples(page, "sh") for line in block.splitlines()]
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if re.match("calibkit (audit|apply|check|translate)", line)
    ]
