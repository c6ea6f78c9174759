"""The pure operations. Each is total, so it may be moved or run in an idle lane."""

from enum import StrEnum, auto


class Op(StrEnum):
    # Operands and result share one type.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()  # floats only
    FLOORDIV = auto()  # as in Python; an integer over zero gives zero
    MOD = auto()
    NEG = auto()
    ABS = auto()
    MIN = auto()  # b if b < a else a
    MAX = auto()  # b if b > a else a
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHL = auto()  # the count is read as unsigned; a large one shifts everything out
    SHR = auto()
    ADD_SAT = auto()
    SUB_SAT = auto()
    POPCOUNT = auto()
    CLZ = auto()
    SQRT = auto()
    FLOOR = auto()
    FMA = auto()
    # The result is a bool.
    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    WITHIN = auto()  # 0 <= index < extent, for an index of any integer type and an i32 extent
    # The rest.
    SELECT = auto()  # condition, if true, if false
    CONVERT = auto()  # integers wrap; a float truncates and saturates, and NaN gives zero
    BITCAST = auto()


COMPARISONS = frozenset({Op.EQ, Op.NE, Op.LT, Op.LE, Op.WITHIN})
UNARY = frozenset(
    {Op.NEG, Op.ABS, Op.NOT, Op.POPCOUNT, Op.CLZ, Op.SQRT, Op.FLOOR, Op.CONVERT, Op.BITCAST}
)
TERNARY = frozenset({Op.SELECT, Op.FMA})
# Associative and commutative, on integers and bools.
REGROUPABLE = frozenset({Op.ADD, Op.MUL, Op.MIN, Op.MAX, Op.AND, Op.OR, Op.XOR})
