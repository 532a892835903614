"""Reads the templates in infra/."""

from pathlib import Path
from typing import Any

from samtranslator.yaml_helper import yaml_parse

Template = dict[str, Any]


def load(name: str) -> Template:
    template: Template = yaml_parse((Path(__file__).parent.parent / name).read_text(encoding="utf-8"))
    return template
