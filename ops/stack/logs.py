"""The stack's own logs, as text or as JSON lines, with the run and the agent concerned."""

import json
import logging
from datetime import UTC, datetime

from events.printable import safe


class _Formatter(logging.Formatter):
    def __init__(self, process: str, as_json: bool) -> None:
        super().__init__()
        self._process, self._as_json = process, as_json

    def format(self, record: logging.LogRecord) -> str:
        ids = {name: value for name in ("run", "agent") if (value := getattr(record, name, None))}
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            **ids,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["traceback"] = "\n" + self.formatException(record.exc_info)
        return json.dumps(fields) if self._as_json else safe(" ".join(fields.values()))


def configure(process: str, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(process, log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("events", "coordinator", "subagent_worker", "judge", "ops"):
        logging.getLogger(package).setLevel(logging.INFO)
