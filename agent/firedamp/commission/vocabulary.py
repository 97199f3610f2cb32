"""What the names and words in a payload suggest, in English, Chinese and Polish."""

import re
from enum import Enum
from functools import lru_cache

from firedamp.config.paths import Steps
from firedamp.decode.quality import FAULT_KEYS, QUALITY_KEYS, STATE_KEYS, VALID_KEYS, words


class Role(Enum):
    """Of a key that tells about a value, rather than being one. The first that fits is taken."""

    TIME = words(
        r"(.*time_stamp|(date|data|collect|sample|message)_time|time|ts|.*时间戳?|czas)(_(ms|utc))?"
    )
    ID = words(
        r"name|id|(sensor|device|tag|point|channel|metric)(_(id|name|code|no))?"
        r"|(测点|设备|传感器).*号|名称|nazwa|czujnik"
    )
    SOURCE = words(
        r"node|group|slave(_id)?|station|address|addr|location|type|gas|key|sn"
        r"|publisher_id|data_set_writer_id"
    )
    QUALITY = words(f"{QUALITY_KEYS}|{VALID_KEYS}|{FAULT_KEYS}")
    STATE = words(STATE_KEYS)
    CALIBRATION = words(r"cal|calib.*|maintenance|标校|调校|kalibracja")
    UNIT = words(r"units?|uom|单位|jednostka")
    BOOKKEEPING = words(
        r"errors|metas|seq|sequence(_number)?|version|(msg|message)_id|up_time.*|millis|rtc"
    )


SECRET = words(r".*(pass_w|pass_code|pwd|secret|token|api_key|密码).*|pass|pin")
GENERIC = words(
    r"values?|val|v|data|fields|params|tags|metrics|readings?|监测值|数?值|浓度|warto[sś][cć]|pomiar"
)
HEADER = words(r"head(ers?)?|meta(_data)?|info|envelope")
DATING = words(r".*(time|date|seen|stamp|epoch|utc|(^|\x5f)a?t).*")
OTHER_EVENT = words(r".*(calib|kalibr|boot|start|install|creat|since|next|expir|due|标校|调校).*")
"""A time under such a key is not that of a measurement."""
SENDING = words(r".*(sent|send|publish|receiv|upload|report|上传|发送).*")
CONDITION = words(
    r"ok|good|bad|uncertain|normal|high|low|alarm|alert|warn(ing)?|fault|error|on|off|true|false"
    r"|up|down|flat|rising|falling|steady|stable|auto|manual|day|night"
    r"|正常|报警|预警|故障|norma|awaria|ostrze[zż]enie"
)
"""Words for how a sensor is. A `where` on one would lose the sensor just when the gas rises."""
_LETTER = r"[^\W_\d\u3400-\u9fff]"  # Chinese puts no blank between words
_GAS = re.compile(
    r"ch[4₄]|meth?an(?!ol)|firedamp|carbon[\W_]?monoxide"
    r"|瓦斯|甲烷|沼[气氣]|一氧化碳|jiawan"
    r"|(?<!dwu)(?<!di)tlen(ek|ku)[\W_]?w[eę]gla"
    rf"|(?<!{_LETTER})(czadu?|wasi|co(?![\d₂]))(?!{_LETTER})",
    re.IGNORECASE,
)


def names_gas(text: str) -> bool:
    """Whether it names methane or carbon monoxide.

    >>> [names_gas(each) for each in ("CO浓度", "tlenek węgla", "dwutlenek węgla", "co2", "count")]
    [True, True, False, False, False]
    """
    return bool(_GAS.search(text))


@lru_cache(4096)
def role_of(path: Steps) -> Role | None:
    if not path:
        return None
    if len(path) > 1 and (path[0] == "error" or role_of(path[:1]) is Role.BOOKKEEPING):
        return Role.BOOKKEEPING  # as are Neuron's errors.T1
    role = next((role for role in Role if role.value.fullmatch(path[-1])), None)
    if path[:-1] == ("tags",) and role is not Role.QUALITY:  # Telegraf's
        return Role.SOURCE
    return None if role is Role.SOURCE and len(path) > 1 else role
