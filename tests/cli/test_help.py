import re
import shlex

import pytest

from airflow_provider_flinkcdc.cli.arguments import parse


def help_of(capsys, *verb):
    with pytest.raises(SystemExit):
        parse([*verb, "--help"])
    return capsys.readouterr().out


def verbs(capsys):
    return re.findall(r"(?m)^    (\w+)", help_of(capsys))


def verbs_in_examples(text):
    commands = re.findall(r"(?m)^  flinkcdc (.*?)(?: > .*)?$", text)
    return [parse(shlex.split(command)).verb for command in commands]


def test_the_command_and_every_verb_have_examples_that_parse(capsys):
    assert verbs_in_examples(help_of(capsys))[:4] == ["init", "jars", "plan", "deploy"]
    assert len(verbs(capsys)) > 15
    for verb in verbs(capsys):
        assert set(verbs_in_examples(help_of(capsys, verb))) == {verb}


def test_every_verb_that_reads_declarations_takes_a_folder(capsys, tmp_path):
    readers = set(verbs(capsys)) - {"init", "schema"}

    assert {parse([verb, str(tmp_path)]).path for verb in readers} == {tmp_path}
