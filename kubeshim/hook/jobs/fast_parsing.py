"""Clients spend most of a parse on three things, and this job spares them those.

- From release 12 on, each model builds a Configuration, loggers and all. Here the first is built, and each later model
  gets a copy of that one. They share none: scripts switch off validation in one model's, and mean only that model.
- Each timestamp goes through dateutil. Here the first does, and later ones of the same form take its time zone.
- The cycle collector searches the growing result again and again. Here it waits until a large answer is parsed.

The client's own code still builds and validates each model, so a script's patches to it keep their effect.
"""

import gc
import re
import threading
import time
from datetime import datetime

from .. import channel
from ..frame import wrap

_TIMESTAMP = re.compile(r"([12][0-9]{3})-([0-9]{2})-([0-9]{2})T([0-9]{2}):([0-9]{2}):([0-9]{2})(?:\.([0-9]{6}))?Z\Z")
# Releases up to 11 misspell it.
_TIME_PARSERS = ("_ApiClient__deserialize_datetime", "_ApiClient__deserialize_datatime")
_LARGE_ANSWER_BYTES = 256 << 10


class _Answer(object):
    """What is known while one answer is parsed."""

    def __init__(self):
        # By the id of the Configuration that they were copied from, or None for a new one.
        self.templates = {}
        self.zone = None


class _Parsing(threading.local):
    answer = None


_parsing = _Parsing()


class _Template(object):
    """The attributes that a Configuration had when it was made."""

    def __init__(self, configuration):
        self._containers = [name for name, value in vars(configuration).items() if type(value) in (dict, list)]
        self._attributes = self._copy(vars(configuration))

    def attributes(self):
        return self._copy(self._attributes)

    def _copy(self, attributes):
        attributes = attributes.copy()
        for name in self._containers:
            attributes[name] = type(attributes[name])(attributes[name])
        return attributes


def _patch_api_client(module):
    api_client, configuration = module.ApiClient, module.Configuration
    (time_parser,) = [name for name in _TIME_PARSERS if hasattr(api_client, name)]

    wrap(api_client, "deserialize")(_deserialize)
    wrap(api_client, time_parser)(_parse_time)
    if hasattr(configuration, "get_default_copy"):
        _patch_configuration(configuration)


def _deserialize(original, *args, **kwargs):
    is_large = any(map(_is_large, args[1:] + tuple(kwargs.values())))
    # Only the thread that stopped the collector starts it again, so a pause lasts for one answer at most.
    pauses_collector = is_large and gc.isenabled()
    outer, _parsing.answer = _parsing.answer, _Answer()
    try:
        if pauses_collector:
            gc.disable()
        result = original(*args, **kwargs)
    finally:
        _parsing.answer = outer
        if pauses_collector:
            gc.enable()
    if is_large:
        channel.applied("fast-parsing", "a large answer was parsed with shortcuts")
    return result


def _is_large(argument):
    """From release 37 on, the text is passed in place of the response."""
    text = getattr(argument, "data", argument)
    return hasattr(text, "__len__") and len(text) > _LARGE_ANSWER_BYTES


def _patch_configuration(configuration):
    @wrap(configuration, "__init__")
    def __init__(original, self, *args, **kwargs):
        answer = _parsing.answer
        if answer is None or args or kwargs or type(self) is not configuration:
            original(self, *args, **kwargs)
        elif None in answer.templates:
            self.__dict__ = answer.templates[None].attributes()
        else:
            original(self)
            answer.templates[None] = _Template(self)

    @wrap(configuration, "__deepcopy__")
    def __deepcopy__(original, self, memo):
        answer = _parsing.answer
        if answer is None or self is not configuration._default:
            return original(self, memo)
        if id(self) in answer.templates:
            result = object.__new__(type(self))
            result.__dict__ = answer.templates[id(self)].attributes()
        else:
            result = original(self, memo)
            answer.templates[id(self)] = _Template(result)
        return result


def _parse_time(original, self, text):
    answer = _parsing.answer
    if answer is None:
        return original(self, text)
    if answer.zone is not None:
        moment = _read_time(text, answer.zone)
        if moment is not None:
            return moment
    moment = original(self, text)
    # dateutil gives UTC as the local zone where that is called UTC. If it has a summer time, that depends on the date.
    depends_on_date = time.daylight and "UTC" in time.tzname
    if type(moment) is datetime and not depends_on_date and _read_time(text, moment.tzinfo) == moment:
        answer.zone = moment.tzinfo
    return moment


def _read_time(text, zone):
    """Return None for anything but a time as the server writes it."""
    try:
        match = _TIMESTAMP.match(text)
        return match and datetime(*map(int, match.groups("0")), tzinfo=zone)
    except (TypeError, ValueError):
        return None


PATCHES = {"client.api_client": _patch_api_client}
