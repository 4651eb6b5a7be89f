"""Columns that say how an event was made or stored, and not what it looks like.

A model that sees one learns to tell files apart, and its AUC and Z mean nothing.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np

from hepclass.data.formats.base import Column, Reader

ID, TIME, INDEX, WEIGHT = "an id", "a time", "an index", "a weight"
SIMULATED = "known only in simulation"

EVENT = r"(event|evt|evnt|ev)(id(ext)?|number|num|no|nr|index|idx)?|globalbc|collisionid"
RUN = (
    r"run(id|number|num|no|nr)?|lumi(nosity)?(block|section|sec|number)?|lb|ls"
    r"|experiment|expnum|production|mcchannelnumber"
)
_OTHER_ID = (
    r"id|uid|index|idx|(sub|local)?entry|row(id|number|num|no|index)?|unnamed\d+|indexlevel\d+|level0"
    r"|(file|job|chunk|batch|tree)(id|number|num|no|index|idx)|dsid|datasetid|sampleid|processid"
    r"|(mc)?channel(number|id)|bunchcrossing(id|type)?|bc(id|type)|orbit(number)?|fill(number)?"
    r"|seed|randomrunnumber|mceventnumber|fold|uniqueid|collectionid|eventinsequence"
    r"|candidate|ncandidates?|totcandidates|(odin|l0du|hlt\d)tck|eventtype(bitmask)?|eventrandom"
    r"|extendedlevel1id|detectormask\d|statuselement|level1triggertype"
)
_SHORT_IDS = {"ev", "lb", "ls"}  # Only with whole numbers: a measurement may have such a name.
_TIME = re.compile(
    r".*(timestamp|gps(time|second|minute|hour|day|month|year)|unixtime|eventtimeseconds).*"
    r"|(read|proc|wall|cpu|utc|date|event|evt|run)time|date|mjd|utc"
)
# The next patterns search the words of a name, joined by spaces.
_TIME_WORDS = re.compile(r"time|clock|epoch|unix|gps|utc|\b(t|ts|[mun]s|secs?|seconds)\b")
_WEIGHT = re.compile(
    r"weight(?!ed)|wgt|scale ?factor|cross ?section|sum ?w$|^k ?factor|^(wt|pu ?up|pu ?down)$"
    r"|\bx ?sec(?!tor|ond| ?v)|(?<!vt|ma)xsec(t|tion)?\b|(?<!is )\bsf\b|\bsw$"
)
_TRUTH_WORDS = {"gen", "true", "lhe", "mc", "htxs", "generator", "generated"}
_TRUTH = re.compile(
    r"(hadron|parton) ?flavou?r|n ?true ?int|^pile ?up ?(sum ?.oot|g?pu ?density)|pdg ?code"
    r"|\b(true\w|truth|bkgcat|n?parton|pt ?hat(max)?\b|n ?pu\b|q ?scale|alpha ?q[ce]d)"
    r"|\bis ?((primary|extended)? ?signal(?! ?region)|(not)? ?continuum ?event|(real)? ?data\b|mc\b"
    r"|(or has)? ?clone ?track|misidentified|wrong ?charge|bb ?crossfeed|physical ?primary)"
    # Words that are run together. GenFit is a track fit; mcorr and mct are masses.
    r"|\bn?(gen(?!er|us|uine|fit|kt)|lhe(?!l))\w|\b(p[txyz]|eta|phi|mass|met|ht)(gen|true|mc)\b"
    r"|\bmc([emqxyz]\b|p[txyzdha]|e(ta|ne|l|v)|m[aeou]|ht|had|lep|jet|n[eu]"
    r"|t(au|op|he|r)|id|fl|v)"
)
_INDEX_WORDS = {"idx", "index", "indices", "key"}
_DESCRIPTIONS = {
    INDEX: re.compile(r"^index\b|\bindex (of|in|into|to)\b(?! refraction)", re.IGNORECASE),
    SIMULATED: re.compile(
        r"\bgen(erator|erated)?[ -]?(level|particle|jet|event)|\b(mc|monte carlo) (truth|match)"
        r"|\btruth\b",
        re.IGNORECASE,
    ),
    TIME: re.compile(r"\btime ?stamp|\b(unix|gps) time", re.IGNORECASE),
}
_ROWS = 2000
_FEWEST_ROWS = 200


def plain_name(name: str) -> str:
    """The last part of a name in lower case, without punctuation or ALICE's leading f.

    >>> [plain_name(name) for name in ("EventInfoAuxDyn:runNumber", "fRunNumber", "__run__")]
    ['runnumber', 'runnumber', 'run']
    """
    last = re.sub(r"^f(?=[A-Z])", "", re.split(r"[.:]", name)[-1])
    return re.sub(r"[^a-z0-9]", "", last.lower())


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def by_name(name: str) -> str | None:
    """The kind of bookkeeping that a column's name suggests, if any.

    >>> [by_name(name) for name in ("EventId", "puSF", "B_TRUEP_E", "GpsTime", "lep_pdgId")]
    ['an id', 'a weight', 'known only in simulation', 'a time', None]
    """
    plain = plain_name(name)
    # LHCb's MC15TuneV1_ProbNNk is reconstructed: only its network was tuned on simulation.
    untuned = re.sub(r"MC\d+Tune", "", name)
    words = words_of(re.sub(r"(MC|GEN|LHE|PDG)(?=[a-z])", lambda m: f"_{m[0].lower()}", untuned))
    text = " ".join(words)
    if re.fullmatch(f"{EVENT}|{RUN}|{_OTHER_ID}", plain) and plain not in _SHORT_IDS:
        return ID
    if _TIME.fullmatch(plain):
        return TIME
    if name == "w" or _WEIGHT.search(text):
        return WEIGHT
    if (len(words) > 1 and not _TRUTH_WORDS.isdisjoint(words)) or _TRUTH.search(text):
        return SIMULATED
    return None


def _names_an_index(name: str) -> bool:
    """Only trust this for integer columns: a refractive index is a measurement."""
    return not _INDEX_WORDS.isdisjoint(words_of(name)) or name.endswith(("_begin", "_end"))


def by_values(name: str, values: np.ndarray) -> str | None:
    """The kind of bookkeeping that a column's first rows suggest, in the file's order.

    >>> by_values("a", np.arange(500) % 3), by_values("b", 1.6e9 + np.arange(500) / 7)
    ('an id', 'a time')
    """
    if values.dtype.kind not in "iuf" or not len(values):
        return None
    if not np.abs(values.astype(np.float64)).max() <= 2.0**64:  # NaN too
        return None
    exact = 2.0 ** (np.finfo(values.dtype).nmant + 1) if values.dtype.kind == "f" else np.inf
    x = values.astype(np.float64)
    whole = bool((x % 1 == 0).all() and np.abs(x).max() < exact)
    if whole and _names_an_index(name):
        return INDEX
    if whole and plain_name(name) in _SHORT_IDS:
        return ID
    distinct = np.unique(values)
    if len(x) < _FEWEST_ROWS or len(distinct) < 2:
        return None
    low, span = x.min(), np.ptp(x)
    # Seconds to nanoseconds since 1970, from 2001 to 2036.
    dated = span < low / 10 and any(1e9 < low / 1000**power < 2.1e9 for power in range(4))
    steps = np.diff(x)
    ordered = (steps < 0).sum() <= np.count_nonzero(steps) / 50
    # A mass in eV can lie in that range too, but hardly within 1%.
    like_a_clock = span < low / 100 or _TIME_WORDS.search(" ".join(words_of(name)))
    if dated and (whole or ordered or like_a_clock):
        return TIME
    if not whole:
        # A clock runs evenly, and a spectrum by which the file was sorted does not.
        even = np.abs(x - np.linspace(low, low + span, len(x))).max() < span / 10
        return TIME if ordered and even and len(distinct) > 10 else None
    counts_up = ordered and (len(distinct) >= 10 or low >= 1000)
    counts_candidates = span >= 2 and ((steps == 1) | (x[1:] == low)).all()
    # Measured whole numbers in so narrow a range would repeat.
    beyond_chance = span < len(x) ** 2 / 20 or (span > 1e7 and values.dtype.kind != "f")
    never_repeats = len(distinct) == len(x) and beyond_chance
    return ID if counts_up or counts_candidates or never_repeats else None


def bookkeeping(names: Collection[str], readers: Sequence[Reader]) -> dict[str, str]:
    """What each such column among `names` is, by its name, the files' own notes and its values."""
    found = {name: reason for name in names if (reason := by_name(name))}
    for reader in readers:
        own = {name: column for name in names if (column := reader.column(name))}
        for name, column in own.items():
            if name not in found and (reason := _by_metadata(name, column, reader)):
                found[name] = reason
        flat = [name for name in own if name not in found and own[name].kind == "number"]
        for name, values in _first_rows(reader, flat).items():
            if reason := by_values(name, values):
                found[name] = reason
    return found


def _by_metadata(name: str, column: Column, reader: Reader) -> str | None:
    if name in reader.links.index or column.type == "partition":
        return ID
    if "int" in column.type.lower() and _names_an_index(name):
        return INDEX
    note = re.sub(r"\bnot\b[^,.;)]*", "", column.note)  # "reconstructed (not MC truth)"
    return next((reason for reason, words in _DESCRIPTIONS.items() if words.search(note)), None)


def _first_rows(reader: Reader, names: Sequence[str]) -> dict[str, np.ndarray]:
    chunks = []
    for chunk in reader.chunks(names) if names else ():
        chunks.append(chunk.columns)
        if chunk.start + chunk.length >= _ROWS:
            break
    return {
        name: np.concatenate([chunk[name][:_ROWS] for chunk in chunks])[:_ROWS]
        for name in names
        if chunks
    }
