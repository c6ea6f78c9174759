"""The loop in which a node takes the pieces of a region, so that it needs no GIL between them."""

from enum import IntEnum

from .abi import ENTRY, Status


class Deal(IntEnum):
    """The places in its first argument, an array of i64. The other two are passed on."""

    NEXT = 0  # the address of the number of the next piece, which nodes may share
    STRIDE = 1  # what taking a piece adds to that
    PIECES = 2
    ENTRY = 3  # the region's function
    ARGUMENTS = 4  # the address of a row for each piece
    ROW_BYTES = 5
    FINISHED = 6  # the address of the count of all that are done
    SPINS = 7  # how often to look at that, once none is left to take
    DONE = 8  # how many this node has run
    IS_WHOLE = 9  # whether it has seen them all done


_ADDRESSES = Deal.NEXT, Deal.ENTRY, Deal.ARGUMENTS, Deal.FINISHED


def dealer_text() -> str:
    slots = "\n".join(
        f"  %{x.name}.at = getelementptr i64, ptr %deal, i64 {x.value}\n"
        f"  %{x.name} = load {'ptr' if x in _ADDRESSES else 'i64'}, "
        f"ptr %{x.name}.at"
        for x in Deal
    )
    return f"""
define i32 @{ENTRY}(ptr %deal, ptr %context, ptr %cancel) nounwind {{
start:
{slots}
  br label %take
take:
  %done = phi i64 [ 0, %start ], [ %more, %count ]
  %piece = atomicrmw add ptr %NEXT, i64 %STRIDE monotonic
  %is_left = icmp slt i64 %piece, %PIECES
  br i1 %is_left, label %work, label %over
work:
  %offset = mul i64 %piece, %ROW_BYTES
  %row = getelementptr i8, ptr %ARGUMENTS, i64 %offset
  %status = call i32 %ENTRY(ptr %row, ptr %context, ptr %cancel)
  %is_done = icmp eq i32 %status, {Status.DONE}
  br i1 %is_done, label %count, label %stopped
count:
  %more = add i64 %done, 1
  store i64 %more, ptr %DONE.at
  atomicrmw add ptr %FINISHED, i64 1 release
  br label %take
stopped:
  ret i32 %status
over:
  %spins = phi i64 [ %SPINS, %take ], [ %fewer, %over ]
  %fewer = sub i64 %spins, 1
  %finished = load atomic i64, ptr %FINISHED acquire, align 8
  %is_awaited = icmp slt i64 %finished, %PIECES
  %may_spin = icmp sgt i64 %spins, 0
  %spins_on = and i1 %is_awaited, %may_spin
  br i1 %spins_on, label %over, label %end
end:
  %is_whole = icmp eq i64 %finished, %PIECES
  %whole = zext i1 %is_whole to i64
  store i64 %whole, ptr %IS_WHOLE.at
  ret i32 {Status.DONE}
}}
"""
