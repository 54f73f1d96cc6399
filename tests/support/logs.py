"""What the tests of logs share."""

import json

from support.puppet import Puppet

# A ring of 4k keeps so many of the puppet's numbers. Such a log's file and each run take these.
KEPT = 64
LOG_BYTES = 256 << 10
RUN_BYTES = 1152 << 10


def create_log(daemon, *options, name="l"):
    daemon.emberq("create", name, "--log", "--size", "4k", *options)


def writer(daemon, *lines, **options):
    """A puppet that has the log l open, and has made these calls."""
    return Puppet(daemon, **options).run("log l", *lines)


def numbers(*bounds):
    return [str(number) for number in range(*bounds)]


def retell(output):
    """From --json: the text of each line, and between them "missed N", "ended" and "died"."""
    return [event.get("text", f"{event['event']} {event.get('count', '')}".strip())
            for event in map(json.loads, output.splitlines())]


def story(daemon, *options):
    return retell(daemon.emberq("log", "l", "--json", *options).stdout)
