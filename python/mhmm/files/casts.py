"""SQL that reads cells of text as numbers and times. Each gives NULL for what it cannot read.

`column` is always a name of ours, such as c3: no text of the user's is ever part of a query.
"""

#: Cells that stand for a missing value, in lower case.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")

_GROUPING = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}''\N{RIGHT SINGLE QUOTATION MARK}"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S/%f", " %I:%M %p", " %I:%M:%S %p")
_ORDERS = (
    ("%d/%m/%y", "%d/%m/%Y"),
    ("%m/%d/%y", "%m/%d/%Y"),
    ("%y/%m/%d", "%Y/%m/%d", "%Y/%m"),
    ("%d/%b/%y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)


def is_missing(column: str) -> str:
    return f"({column} IS NULL OR lower(trim({column})) IN {MISSING})"


def is_unread(column: str, reading: str) -> str:
    """Whether a cell is not missing, yet `reading` makes nothing of it."""
    return f"if(isfinite({reading}), false, NOT {is_missing(column)})"


def plain_number(column: str, marks: str) -> str:
    """Read a number as programs write it. `marks` is ".", "," or, if it has neither, ".,"."""
    text = f"replace({column}, ',', '.')" if marks == "," else column
    if "," in marks:
        text = f"if(contains({column}, '.'), NULL, {text})"
    return f"TRY_CAST({text} AS DOUBLE)"


def number(column: str, mark: str) -> str:
    """Read a number as people write it too. The other mark may group the thousands."""
    grouping = ("," if mark == "." else ".") + _GROUPING
    whole = rf"[1-9]\d{{0,2}}([{grouping}]\d{{3}})+|\d*"
    pattern = rf"[-+]?({whole})([{mark}]\d*)?([eE][-+]?\d+)?"
    cell = f"replace(trim({column}), '\N{MINUS SIGN}', '-')"
    return f"""coalesce({plain_number(column, mark)}, CASE
        WHEN regexp_full_match({cell}, '{pattern}')
        THEN TRY_CAST(translate({cell}, '{mark}{grouping}', '.') AS DOUBLE)
        WHEN lower({cell}) IN ('true', 'false') THEN ({cell})::BOOLEAN::DOUBLE END)"""


def plain_or_infinity(column: str, marks: str) -> str:
    """Read a `plain_number`, with infinity for a cell that is neither one nor missing."""
    plain = plain_number(column, marks)
    return f"CASE WHEN isfinite({plain}) THEN {plain} WHEN NOT {is_missing(column)} THEN 'inf' END"


def whole_number(column: str) -> str:
    """Read an integer exactly: a count of nanoseconds has more digits than a double."""
    return rf"if(regexp_full_match({column}, ' *-?\d+ *'), TRY_CAST({column} AS BIGINT), NULL)"


def iso_time(column: str) -> str:
    """Read a date that begins with its year, in UTC. The bare cast would put 01/02/24 in year 1."""
    instant = f"TRY_CAST({column} AS TIMESTAMPTZ)::TIMESTAMP"
    return rf"if(regexp_matches({column}, '^ *\d{{4}}[-/]'), {instant}, NULL)"


def time_of_day(column: str) -> str:
    """Read 9:05 or 26:00:01.5 as seconds."""
    return f"if(contains({column}, ':'), epoch(TRY_CAST({column} AS INTERVAL)), NULL)"


def formatted_time(column: str) -> str:
    """Read a time in the strptime format that the variable `time_format` holds."""
    return f"try_strptime(trim({column}), getvariable('time_format'))::TIMESTAMP"


def local_times(column: str) -> list[str]:
    """Return one reading for each order of day, month and year."""
    cell = f"translate(trim({column}), '.-', '//')"
    return [
        f"try_strptime({cell}, {[date + clock for date in dates for clock in _CLOCKS]})"
        for dates in _ORDERS
    ]
