"""Help pages whose options stand in groups."""

from typing import Any

import click


class GroupedCommand(click.Command):
    """`groups` has the long flags under each heading. The other options come first."""

    def __init__(self, *arguments: Any, groups: dict[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._headings = {flag: heading for heading, flags in groups.items() for flag in flags.split()}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Options", *self._headings.values())}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections[self._headings.get(parameter.opts[-1], "Options")].append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=24)
