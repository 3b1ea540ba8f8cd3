"""The reference lists what the commands really take, and its examples and the recipes give what they show."""

import json
import re
import shlex
from pathlib import Path

import pytest

from panewise.worker.cli.commands import panewise
from panewise.worker.cli.sources import Option
from tests.commands import mine, run, save
from tests.support.topics import read_results, unique

DOCS = Path(__file__).parent.parent / "docs"
REFERENCE = (DOCS / "reference.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^###? (.+)\n((?:(?!#).*\n)*)", REFERENCE, re.MULTILINE))
RECIPES = re.split(r"^## ", (DOCS / "recipes.md").read_text("utf-8"), flags=re.MULTILINE)[1:]
OPTIONS = [
    (name, param) for name, command in panewise.commands.items() for param in command.params if type(param) is Option
]


def blocks(text, language):
    return [block.replace("\\\n", "") for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def check_console(text):
    """Run each `$ panewise` line, compare what it prints, and return the last one's arguments."""
    examples = [example for block in blocks(text, "console") for example in block.split("$ panewise ")[1:]]
    for command, printed in (example.split("\n", 1) for example in examples):
        assert run(*shlex.split(command)) == (0, printed, "")
    return shlex.split(command)


def test_every_option_is_in_the_reference_with_its_default_and_choices():
    for command, option in OPTIONS:
        heading = {"General": "Variables and the config file", "Options": command, "Operations": command}
        section = SECTIONS[heading.get(option.heading, option.heading)]
        lines = [line for line in section.splitlines() if re.search(rf"`--{option.key}[` ]", line)]
        assert lines, f"--{option.key} of {command} is missing"
        for row in lines:
            if re.match(rf"\| `--{option.key}[` ]", row):
                assert all(f"`{choice}`" in row for choice in getattr(option.type, "choices", ())), row
                default = option.to_info_dict()["default"]
                assert default is None or option.is_flag or f"| `{default}` |" in row, row


def test_the_docs_name_no_other_option():
    known = {flag for _, option in OPTIONS for flag in option.opts + option.secondary_opts} | {"--help", "--version"}
    assert set(re.findall(r"--[a-z][a-z-]*", REFERENCE + "".join(RECIPES))) <= known


def test_the_reference_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = save(tmp_path, "rows.dat", "a b | a b | b | c")
    check_console(SECTIONS["Output formats"])
    real, (example,) = json.loads(run("mine", path, "--rules", "--format", "jsonl").out), blocks(REFERENCE, "json")
    assert list(real) == list(json.loads(example))
    assert all(f"`{field}`" in SECTIONS["Results"] for field in [*real, *real["itemsets"][0], *real["rules"][0]])


def test_the_example_config_file(tmp_path, monkeypatch):
    calls, secret = [], save(tmp_path, "secret", ["word"])
    monkeypatch.setattr("panewise.worker.service.run.run_worker", lambda options, *_: calls.append(options))
    (text,) = blocks(REFERENCE, "toml")
    config = save(tmp_path, "shop.toml", [text.replace("/run/secrets/kafka-password", str(secret))])
    assert run("worker", "--config", config).code == 0
    assert calls[0].cluster.settings.items() >= {("sasl.password", "word"), ("security.protocol", "SASL_SSL")}


@pytest.fixture(params=RECIPES, ids=lambda recipe: recipe.splitlines()[0])
def recipe(request, tmp_path, monkeypatch):
    """A recipe's text, with its events saved where it says."""
    monkeypatch.chdir(tmp_path)
    (name,), (events,) = re.findall(r"Save these as `(.+?)`", request.param), blocks(request.param, "jsonl")
    (tmp_path / name).write_text(events)
    return request.param


def test_a_recipe_prints_what_it_shows(recipe):
    assert check_console(recipe)[0] == "mine"


def test_a_recipe_gives_the_same_through_kafka(recipe, brokers):
    expected, prefix = mine(*check_console(recipe)[1:]), unique("recipe")
    script = re.sub(r"(--(?:topic|input|output|group)) ", rf"\1 {prefix}-", *blocks(recipe, "sh"))
    commands = [shlex.split(line)[1:] for line in script.splitlines() if line.startswith("panewise")]
    *_, watched = outcomes = [run(*command, PANEWISE_BROKERS=brokers) for command in commands]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0], outcomes
    (result,) = read_results(brokers, re.search(r"--output (\S+)", script)[1])
    assert (result["itemsets"], result.get("rules")) == (expected["itemsets"], expected.get("rules"))
    assert " + ".join(expected["itemsets"][1]["items"]) in watched.out
