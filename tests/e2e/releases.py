"""What each release left in tests/data/released, and how today's output is set against it."""

import json
import lzma
import math
import subprocess
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from clickhouse import PASSWORD, USER
from harness import ROOT
from made_up_site import set_clock

RELEASED = ROOT / "tests/data/released"
VERSIONS = sorted((path.name for path in RELEASED.glob("*") if path.is_dir()),
                  key=lambda version: [int(part) for part in version.split(".")])
# The time of asking, and what rules make of a job. A later rule applies to all history.
NOT_STORED = {"now", "findings", "severity", "verdict", "sbatch"}


class Release:
    """Its files, unpacked in an account's home. The account takes its user's name, and its time."""

    def __init__(self, version, account):
        self.account = account
        self.files = account.home / version
        self.files.mkdir()
        subprocess.run(["tar", "--no-same-owner", "-xJf", RELEASED / version / "files.tar.xz", "-C", self.files],
                       check=True)
        self.expected = json.loads(lzma.decompress((RELEASED / version / "expected.json.xz").read_bytes()))
        account.environment["LOGNAME"] = self.expected["user"]
        set_clock(account, self.expected["hours"])
        self.use("site")

    def use(self, store):
        """One of its own, or the name of any other."""
        self.account.store = store if "://" in str(store) else self.files / store
        self.account.environment["JOBSIGHT_STORE"] = str(self.account.store)

    def changed_answers(self, store):
        """Asks the store in use what one of the release's was asked."""
        return [change for words, answer in self.expected["answers"][store]
                for change in changes(answer, self.account.ask(*words), " ".join(words)[:60])]

    def lost_records(self, store):
        """Those of one of the release's stores that the store in use lacks."""
        return lost(self.expected["records"][store], self.account.records())


def binary_query(clickhouse, sql, rows=b""):
    url = f"http://127.0.0.1:{clickhouse.ports[0]['http']}/?" + urlencode({"user": USER, "password": PASSWORD})
    with build_opener(ProxyHandler({})).open(url, f"{sql} FORMAT RowBinary\n".encode() + rows) as reply:
        return reply.read()


def lost(old_records, records):
    kept = {json.dumps(record, sort_keys=True) for record in records}
    return [record for record in old_records if json.dumps(record, sort_keys=True) not in kept]


def changes(old, new, place=""):
    """What is lost or different. An object may have gained members."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - NOT_STORED:
            yield from changes(old[key], new[key], f"{place}.{key}") if key in new else [f"{place}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{place} had {len(old)} items, and has {len(new)}"
        for index, pair in enumerate(zip(old, new)):
            yield from changes(*pair, f"{place}[{index}]")
    elif not is_same(old, new):
        yield f"{place} was {old!r}, and is {new!r}"


def is_same(old, new):
    """Another compiler or processor may round a fraction differently."""
    types = {type(old), type(new)}
    if float in types and types <= {int, float}:
        return math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-9)
    return len(types) == 1 and old == new
