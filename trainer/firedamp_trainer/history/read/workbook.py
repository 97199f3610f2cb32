"""What an .xlsx needs before fastexcel reads it: a check of its size, and its percentages."""

import io
import re
import zipfile
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

from firedamp_trainer.history.read.limits import check_size

_NUMBER_IN_STYLE = rb'(<c r="\w+") s="(?:%s)"(?: t="n")?>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>([^<]+)'


def as_shown(path: Path) -> bytes:
    """The workbook, with "0.3%" in each cell that shows this and stores 0.003."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as shown:
        check_size(size_bytes=sum(member.file_size for member in archive.infolist()))
        members = {name: archive.read(name) for name in archive.namelist()}
        cell = _NUMBER_IN_STYLE % _percent_styles(members.get("xl/styles.xml", b"<none/>"))
        for name, content in members.items():
            # A sheet is loaded as a full rectangle, so one far cell can ask for gigabytes.
            if span := re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', content[:4096]):
                columns = reduce(lambda total, letter: 26 * total + letter - 64, span[1], 0)
                check_size(rows=int(span[2]), columns=columns)
            shown.writestr(name, re.sub(cell, _in_percent, content))
    return copy.getvalue()


def _percent_styles(xml: bytes) -> bytes:
    """Formats 9 and 10 are built in. A sign that is quoted, escaped or padding scales nothing."""
    styles, formats = ElementTree.fromstring(xml), ["9", "10"]
    for each in styles.iterfind("*/{*}numFmt"):
        if "%" in re.sub(r'".*?"|[\\_*].', "", each.get("formatCode", "")):
            formats.append(each.attrib["numFmtId"])
    used = enumerate(styles.iterfind("{*}cellXfs/*"))
    return b"|".join(b"%d" % number for number, style in used if style.get("numFmtId") in formats)


def _in_percent(cell: re.Match[bytes]) -> bytes:
    return b'%s t="str"><v>%.10f%%' % (cell[1], 100 * float(cell[2]))
