"""Lets the apps of one process share their parsed CSS, which Textual would parse several times for each app."""

from textual.css import stylesheet


def share_parsed_css():
    """Makes Textual parse a source once for each set of variables and options. It only reads the rules afterwards."""
    parse, parsed = stylesheet.Stylesheet._parse_rules, {}

    def parse_once(self, *arguments, **options):
        key = (arguments, tuple(options.items()), tuple(self._variables.items()))
        if key not in parsed:
            parsed[key] = parse(self, *arguments, **options)
        return parsed[key]

    stylesheet.Stylesheet._parse_rules = parse_once
