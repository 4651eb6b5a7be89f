"""`hepclass schema`."""

from hepclass.commands.options import PrintOptions
from hepclass.files import to_json


def schema(options: PrintOptions) -> None:
    """Print the config's JSON Schema, which gives editors completion.

    \b
    Example:
      hepclass schema > hepclass.schema.json
    Then start the config with the line
      # yaml-language-server: $schema=hepclass.schema.json
    """
    from hepclass.config.schema import json_schema

    print(to_json(json_schema()))
