"""How threads share a loop without going back to Python.

The owner posts the loop in the team. Every thread, the owner too, claims pieces by counting one
number down, and reads the post only after a claim. So the owner waits only for claimed pieces,
never for a helper that is not running. The owner's pieces come from the start of the loop and the
helpers' from its end, so that in loop after loop a thread finds much the same data in its cache.
"""

from collections.abc import Sequence

from .abi import HELP, Slot, Status, TeamSlot
from .text import Body, Module, Reg, i64

_PIECE = "ptr %context, ptr %cancel, i64 %top, ptr %arguments, i32 %first, i32 %last"
_TAKER = "ptr %team, ptr %context, ptr %cancel, i64 %top"
_PLACES = "\n".join(
    f"  %{slot.name} = getelementptr i64, ptr %team, i64 {slot.value}" for slot in TeamSlot
)
_TEAM_FUNCTIONS = f"""
declare i32 @sched_yield()

define internal void @take_pieces({_TAKER}, i1 %owner) nounwind {{
{_PLACES}
  %TAKEN = select i1 %owner, ptr %TAKEN_BY_OWNER, ptr %TAKEN_BY_HELPERS
  br label %look
look:
  %left = load atomic i64, ptr %UNCLAIMED monotonic, align 8
  %none = icmp eq i64 %left, 0
  br i1 %none, label %done, label %claim
claim:
  %fewer = sub i64 %left, 1
  %attempt = cmpxchg ptr %UNCLAIMED, i64 %left, i64 %fewer acquire monotonic
  %won = extractvalue {{i64, i1}} %attempt, 1
  br i1 %won, label %work, label %look
work:
  %function = load ptr, ptr %FUNCTION
  %arguments = load ptr, ptr %ARGUMENTS
  %blocks = load i64, ptr %BLOCKS
  %pieces = load i64, ptr %PIECES
  %taken = atomicrmw add ptr %TAKEN, i64 1 monotonic
  %final = sub i64 %pieces, 1
  %from_end = sub i64 %final, %taken
  %piece = select i1 %owner, i64 %taken, i64 %from_end
  %low = mul i64 %blocks, %piece
  %high = add i64 %low, %blocks
  %start = udiv i64 %low, %pieces
  %stop = udiv i64 %high, %pieces
  %first = trunc i64 %start to i32
  %last = trunc i64 %stop to i32
  %status = call i32 %function({_PIECE})
  %worst = atomicrmw max ptr %STATUS, i32 %status monotonic
  %before = atomicrmw sub ptr %UNFINISHED, i64 1 release
  br label %look
done:
  ret void
}}

define internal i32 @share(ptr %function, {_PIECE}) nounwind {{
  %place = getelementptr i64, ptr %context, i64 {Slot.TEAM.value}
  %team = load ptr, ptr %place
  %nobody = icmp eq ptr %team, null
  %short = icmp slt i32 %last, 2
  %by_itself = or i1 %nobody, %short
  br i1 %by_itself, label %alone, label %post
alone:
  %own = call i32 %function({_PIECE})
  ret i32 %own
post:
{_PLACES}
  store ptr null, ptr %place  ; a loop inside a piece is not shared again
  %blocks = sext i32 %last to i64
  %most = load i64, ptr %MOST_PIECES
  %few = icmp slt i64 %blocks, %most
  %pieces = select i1 %few, i64 %blocks, i64 %most
  store ptr %function, ptr %FUNCTION
  store ptr %arguments, ptr %ARGUMENTS
  store i64 %blocks, ptr %BLOCKS
  store i64 %pieces, ptr %PIECES
  store i64 0, ptr %TAKEN_BY_OWNER
  store i64 0, ptr %TAKEN_BY_HELPERS
  store i64 %pieces, ptr %UNFINISHED
  store atomic i64 %pieces, ptr %UNCLAIMED release, align 8
  call void @take_pieces({_TAKER}, i1 true)
  br label %wait
wait:
  %open = load atomic i64, ptr %UNFINISHED acquire, align 8
  %finished = icmp eq i64 %open, 0
  br i1 %finished, label %done, label %rest
rest:
  %rested = call i32 @sched_yield()
  br label %wait
done:
  store ptr %team, ptr %place
  %status = load i32, ptr %STATUS
  %failed = icmp ne i32 %status, {Status.DONE.value}
  %result = select i1 %failed, i32 {Status.FAULT.value}, i32 {Status.DONE.value}
  ret i32 %result
}}

define i32 @{HELP}(ptr %team, ptr %context, ptr %cancel) nounwind {{
{_PLACES}
  %place = getelementptr i64, ptr %context, i64 {Slot.SCRATCH_START.value}
  %top = load i64, ptr %place
  br label %serve
serve:
  call void @take_pieces({_TAKER}, i1 false)
  %rested = call i32 @sched_yield()
  %over = load atomic i64, ptr %OVER monotonic, align 8
  %goes_on = icmp eq i64 %over, 0
  br i1 %goes_on, label %serve, label %done
done:
  ret i32 {Status.DONE.value}
}}
"""


def define_team_functions(module: Module) -> None:
    module.items["team"] = _TEAM_FUNCTIONS


def shared_call(b: Body, callee: str, args: Sequence[Reg]) -> Reg:
    """`args` are the context, cancel flag and scratch top, the range, and then the rest."""
    own, bounds, rest = args[:3], args[3:5], args[5:]
    packed = b.stack(f"[{len(rest)} x i64]")
    for k, arg in enumerate(rest):
        b.store(arg, b.offset("i64", packed, i64(k)))
    piece, arguments = Body(b.module), Reg("ptr", 0, "%arguments")
    loaded = [
        piece.load(x.element, 0, piece.offset("i64", arguments, i64(k))) for k, x in enumerate(rest)
    ]
    listed = ", ".join([_PIECE.replace("ptr %arguments, ", ""), *map(str, loaded)])
    piece.do(f"ret {piece.new('i32', 0, f'call i32 @{callee}({listed})')}")
    piece.define(f"{callee}.piece", f"define internal i32 @{callee}.piece({_PIECE}) nounwind")
    listed = ", ".join(map(str, [*own, packed, *bounds]))
    return b.new("i32", 0, f"call i32 @share(ptr @{callee}.piece, {listed})")
