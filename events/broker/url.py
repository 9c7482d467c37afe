"""Turns EVENTS_URL into the Kafka client's settings. No error quotes the URL: any part may be a stray password."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

EXAMPLE = "kafka://user:password@broker1:9092,broker2:9092?group=notify"
MECHANISMS = ("plain", "scram-sha-256", "scram-sha-512")
TLS_FILES = {"ca_file": "ssl.ca.location", "cert_file": "ssl.certificate.location", "key_file": "ssl.key.location"}
OPTIONS = ("group", "sasl", "session_timeout", *TLS_FILES)
LONGEST_SESSION_SECONDS = 300

_SHAPE = re.compile(r"kafka(?P<tls>\+tls)?://(?:(?P<login>[^@/?#]*)@)?(?P<hosts>[^@/?#]+)/?(?:\?(?P<query>[^@#]*))?")
_HOST = re.compile(r"(?P<name>[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?")

Settings = dict[str, str | int]


class BadUrl(ValueError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"EVENTS_URL {problem}.")


@dataclass(frozen=True)
class Broker:
    settings: Settings = field(repr=False)

    def __str__(self) -> str:
        return f"{self.settings['bootstrap.servers']} as group {self.settings['group.id']}"

    def without_password(self, text: str) -> str:
        password = str(self.settings.get("sasl.password", ""))
        return text.replace(password, "***") if password else text


def parse_url(url: str) -> Broker:
    if not url:
        raise BadUrl(f"is not set. It names the brokers, as in {EXAMPLE}")
    parts = _SHAPE.fullmatch(url)
    if not parts or not url.isprintable() or "%00" in url:
        raise BadUrl(f"must look like {EXAMPLE}, or start with kafka+tls://. Percent-encode @ / ? # % in a password")
    options, tls = _options(parts["query"] or ""), bool(parts["tls"])
    protocols = ("sasl_plaintext", "sasl_ssl") if parts["login"] else ("plaintext", "ssl")
    return Broker(
        {
            "bootstrap.servers": ",".join(map(_server, parts["hosts"].split(","))),
            "security.protocol": protocols[tls],
            "group.id": options.get("group", "notify"),
            **_session(options.get("session_timeout", "45")),
            **_login(parts["login"], options.get("sasl"), tls),
            **_tls_files(options, tls),
        }
    )


def _options(query: str) -> dict[str, str]:
    options = {}
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name not in OPTIONS:
            raise BadUrl(f"has an unknown option. It takes {', '.join(OPTIONS)}")
        if not value or name in options:
            raise BadUrl(f"must give {name} exactly one value")
        options[name] = unquote(value)
    return options


def _server(text: str) -> str:
    host = _HOST.fullmatch(text)
    if not host or not 0 < int(host["port"] or 9092) < 65536:
        raise BadUrl("must list its brokers as host:port, separated by commas, with ports from 1 to 65535")
    return f"{host['name']}:{host['port'] or 9092}"


def _session(seconds: str) -> Settings:
    if not re.fullmatch(r"[0-9]{1,3}", seconds) or not 1 <= int(seconds) <= LONGEST_SESSION_SECONDS:
        raise BadUrl(f"must give session_timeout as whole seconds, from 1 to {LONGEST_SESSION_SECONDS}")
    milliseconds = int(seconds) * 1000
    return {"session.timeout.ms": milliseconds, "heartbeat.interval.ms": min(3000, milliseconds // 5)}


def _login(login: str | None, mechanism: str | None, tls: bool) -> Settings:
    if not login and not mechanism:
        return {}
    user, _, password = (login or "").partition(":")
    if not user or not password:
        raise BadUrl("needs both a user and a password for SASL, as user:password@ before the brokers")
    if not mechanism and not tls:
        raise BadUrl("would send its password in clear. Use kafka+tls://, or choose a mechanism with the option sasl")
    mechanism = (mechanism or "plain").lower()
    if mechanism not in MECHANISMS:
        raise BadUrl(f"must give sasl as one of {', '.join(MECHANISMS)}")
    return {"sasl.mechanism": mechanism.upper(), "sasl.username": unquote(user), "sasl.password": unquote(password)}


def _tls_files(options: dict[str, str], tls: bool) -> Settings:
    given = [name for name in TLS_FILES if name in options]
    if given and not tls:
        raise BadUrl(f"must start with kafka+tls:// to use {given[0]}")
    if ("cert_file" in given) != ("key_file" in given):
        raise BadUrl("must give cert_file and key_file together")
    for name in given:
        try:
            Path(options[name]).open("rb").close()
        except OSError as error:
            raise BadUrl(f"names a {name} that cannot be read: {error.strerror}") from None
    return {TLS_FILES[name]: options[name] for name in given}
