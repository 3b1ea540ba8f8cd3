"""Where an option's value comes from: a flag beats a `PANEWISE_*` variable, which beats the `--config` file."""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from panewise.errors import InputError
from panewise.worker.cli.values import Pair, Value

Function = TypeVar("Function", bound=Callable[..., Any])

KAFKA_VARIABLE = "PANEWISE_X_"
MAX_FILE_BYTES = 1 << 20
"""The most that a config file or a secret's file may hold."""
DEFAULT, CONFIG, VARIABLE, FLAG = range(4)
_RANKS = {ParameterSource.DEFAULT_MAP: CONFIG, ParameterSource.ENVIRONMENT: VARIABLE, ParameterSource.COMMANDLINE: FLAG}


class Option(click.Option):
    """An option that is also a variable and a config key, listed under a heading in `--help`."""

    def __init__(self, *args: Any, heading: str = "Options", **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self.heading = heading
        self.key = max(self.opts, key=len).removeprefix("--")
        self.envvar = "PANEWISE_" + self.key.upper().replace("-", "_")

    def get_error_hint(self, ctx: click.Context | None) -> str:
        """Name the option as the user gave it."""
        source = _RANKS.get(ctx.get_parameter_source(str(self.name))) if ctx else None  # type: ignore[arg-type]
        if source == CONFIG:
            return f"{self.key} in the --config file"
        return str(self.envvar) if source == VARIABLE else self.opts[0]


class Command(click.Command):
    """A command with `--config`, whose help has headings and ends in an example."""

    allow_extra_args = True

    def __init__(self, *args: Any, example: str, **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self.example = example
        self.params.append(
            Option(
                ["--config"],
                metavar="FILE.toml",
                is_eager=True,
                expose_value=False,
                callback=_load_config,
                heading="General",
                help="Read options from this file. Each option is a key there and a PANEWISE_* variable too: "
                "a flag beats a variable, which beats the file.",
            )
        )

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.args:
            # After `-X sasl.password= word`, the stray word is a secret.
            stray = "" if ctx.params.get("kafka") else f" {ctx.args[0]!r}"
            raise InputError(f"unexpected argument{stray}: quote values that hold spaces, and see --help")
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in groupby(self.get_params(ctx), lambda option: getattr(option, "heading", "General")):
            if rows := [row for option in options if (row := option.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write("".join(f"  {line}\n" for line in self.example.splitlines()))


def option(*names: str, **attributes: Any) -> Callable[[Function], Function]:
    """Declare an option. Its value is non-empty text unless `type` says otherwise."""
    if not attributes.get("is_flag"):
        attributes.setdefault("type", Value())
    return click.option(*names, cls=Option, show_default=attributes.pop("show_default", True), **attributes)


def rank(name: str) -> int:
    """Return how strongly the running command was given an option: DEFAULT, CONFIG, VARIABLE or FLAG."""
    source = click.get_current_context().get_parameter_source(name)
    return _RANKS.get(source, DEFAULT) if source else DEFAULT


def kafka_settings() -> dict[str, str]:
    """Return the running command's librdkafka settings. They are merged key by key, so the sources add up."""
    context = click.get_current_context()
    variables = {
        name.removeprefix(KAFKA_VARIABLE).lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith(KAFKA_VARIABLE)
    }
    pairs = [(VARIABLE, key, value, False) for key, value in variables.items()]
    for param in context.command.params:
        if isinstance(param, Option) and isinstance(param.type, Pair):
            layers = {
                CONFIG: (context.default_map or {}).get(str(param.name)),
                VARIABLE: param.value_from_envvar(context),
                rank(str(param.name)): context.params[str(param.name)],
            }
            for level, layer in layers.items():
                for key, value in param.type_cast_value(context, layer or ()):
                    pairs.append((level, key, value, param.name == "kafka_file"))
    strongest = {key: (value, in_file) for _, key, value, in_file in sorted(pairs, key=lambda pair: pair[0])}
    return {
        # The path is left out of any error, in case the secret itself was typed in its place.
        key: _read(value, f"the --kafka-file of {key}").rstrip("\r\n") if in_file else value
        for key, (value, in_file) in strongest.items()
    }


def _read(path: str, label: str) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{label} is larger than {MAX_FILE_BYTES:,} bytes: check the path")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {label}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"cannot read {label}: save it as UTF-8") from None


def _load_config(context: click.Context, _: click.Parameter, path: str | None) -> None:
    """Make the file's values the command's defaults. One file may serve several commands."""
    if path is None:
        return
    import difflib
    import tomllib

    try:
        table = tomllib.loads(_read(path, f"config file {path}"), parse_float=str)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"config file {path} is not valid TOML: {error}") from None
    commands = getattr(context.find_root().command, "commands", {}).values()
    known = {param.key for command in commands for param in command.params if isinstance(param, Option)} - {"config"}
    own = {param.key: param for param in context.command.params if isinstance(param, Option)}
    context.default_map = {}
    for written, value in table.items():
        key = written.replace("_", "-")
        if key not in known:
            hint = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(key, known, 1))
            raise InputError(f"unknown key {written!r} in config file {path}{hint}")
        if param := own.get(key):
            if param.name in context.default_map:
                raise InputError(f"{key} is set twice in config file {path}")
            context.default_map[str(param.name)] = _as_typed(param, value, path)


def _as_typed(param: Option, value: object, path: str) -> str | list[str]:
    """Return a TOML value as it would be typed after its flag, so that one parser checks both."""
    if isinstance(value, dict) and isinstance(param.type, Pair):
        value = list(_pairs(value))
    values = value if isinstance(value, list) and param.multiple else [value]
    if not all(isinstance(one, str | int) for one in values):
        raise InputError(f"{param.key} in config file {path} must be {'a list' if param.multiple else 'one value'}")
    return [_text(one) for one in values] if param.multiple else _text(value)


def _pairs(table: Mapping[str, object], prefix: str = "") -> Iterator[object]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _pairs(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={_text(value)}" if isinstance(value, str | int) else value


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
