"""The types that describe an exercise. The judge knows exercises only through these."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from warplab.compiler.signature import Parameter, Signature
from warplab.errors import UsageError
from warplab.judge.draws import Draw, Edge, signed
from warplab.judge.limits import Limits
from warplab.judge.tolerance import Exact, Tolerance, Values

if TYPE_CHECKING:
    from warplab.judge.proofs import Proof

T = TypeVar("T")
IN_PYTHON = ("python", "triton")  # the kinds of answer whose text is Python

# Each side is a number or the name of one of the case's sizes; or a function gives the whole shape.
Shape = tuple[int | str, ...] | Callable[[Values], tuple[int, ...]]


@dataclass(frozen=True)
class Case:
    """One test: the sizes and scalars by name, or a Python answer's arguments in order."""

    values: Mapping[str, Any]
    small_integers: bool = False  # draw inputs from -3 to 3, and require an exact result
    group: str = ""  # for partial credit: see Exercise.credit
    draws: Mapping[str, Edge] = field(default_factory=dict)  # by array, in place of its own
    large: bool = False  # set on the cases that come from an exercise's limits
    whole: bool = False  # set on those of them that have a budget of their own, to run to their end
    note: str = ""  # what is special about the data, where the printed values do not show it

    def __str__(self) -> str:
        shown = ", ".join(f"{name} = {_brief(value)}" for name, value in self.values.items())
        edges = [f"{name} {edge.label}" for name, edge in self.draws.items()]
        remarks = ", ".join(["small integers"] * self.small_integers + edges + [self.note] * bool(self.note))
        return f"{shown} ({remarks})" if remarks else shown

    def require_sizes(self, sizes: Iterable[str], owner: str) -> None:
        """Refuse a size that a user has named and this case, of the kernel `owner`, lacks."""
        if unknown := set(sizes) - set(self.values):
            raise UsageError(f"{owner} has no size {min(unknown)!r}. It has {', '.join(self.values)}.")


@dataclass(frozen=True)
class Input:
    """An array that the answer reads and must leave unchanged. Its type comes from the signature."""

    shape: Shape
    draw: Draw = signed


@dataclass(frozen=True)
class Output:
    """An array that is compared. It starts poisoned, unless `start` draws its first contents."""

    shape: Shape
    tolerance: Tolerance = field(default_factory=Exact)
    start: Draw | None = None  # draws.zeros for atomics; draws.signed for an update in place
    collision: str = ""  # for a scatter: the advice when two threads store to one element
    symptoms: tuple["Symptom", ...] = ()


@dataclass(frozen=True)
class Workspace:
    """An array that the answer may use as it likes. It starts poisoned, unless `start` is given."""

    shape: Shape
    start: Draw | None = None
    # What an earlier kernel would leave there. It stands in where only a few blocks of each are simulated.
    typical: Draw | None = None


Array = Input | Output | Workspace


@dataclass(frozen=True)
class Suspect:
    """A known mistake, recognised by its result. `result` takes and returns what the reference does."""

    code: str
    message: str
    result: Callable[..., Any]


@dataclass(frozen=True)
class Symptom:
    """A kind of wrong output that no Suspect can predict. `describe` gets it, and gives a message or None."""

    code: str
    describe: Callable[[Values, np.ndarray], str | None]


@dataclass(frozen=True)
class Technique:
    """A requirement on how a kernel works, tested on the simulator's counters for the largest case.

    `message` may name counters in braces. Where the simulator cannot run the answer, the pattern `ptx`
    must be found in its compiled code instead. `waste` rates one line's counters, and a failure is
    reported at the line that wastes most. Counters can be padded, so once they hold, `proofs` test that
    the technique does the real work.
    """

    code: str
    message: str
    holds: Callable[[Mapping[str, float], Values], bool]
    ptx: str = ""
    waste: Callable[[Mapping[str, float]], float] | None = None
    proofs: tuple["Proof", ...] = ()


@dataclass(frozen=True)
class Library:
    """What a practitioner would call instead. `run` gets the workload's CuPy arrays, as stored.

    `prepare` gets them first, and is not timed. `run` finds its result as `prepared`. For a library that only
    C++ can call, nvcc builds `source`, and both find it as `built`, a `ctypes.CDLL`.
    """

    name: str
    run: Callable[[Values], object]
    prepare: Callable[[Values], object] | None = None
    source: str = ""


@dataclass(frozen=True)
class Workload:
    """The large case that is timed. `warplab bench` reports `bench_case` instead, if there is one."""

    case: Case
    bytes: Callable[[Values], float]
    flops: Callable[[Values], float] = lambda v: 0.0
    library: Library | None = None
    bench_case: Case | None = None
    no_estimate: str = ""  # why the speed model would mislead here, which students are told instead
    compare_case: Case | None = None  # what `compare` times unless it is given sizes, if not `case`


@dataclass(frozen=True)
class Condition:
    """A technique that marks for speed need, where some GPUs are as fast without it.

    It is tested on the counters of a few simulated blocks of the timed case, or for a host function on
    those of `Journal.counters`. `message` and `waste` are as for a Technique.
    """

    asks: str  # completes the task's sentence "Full marks for speed also need ..."
    message: str
    holds: Callable[[Mapping[str, float]], bool]
    share: float = 0.5  # the most that an answer earns without it
    waste: Callable[[Mapping[str, float]], float] | None = None


@dataclass(frozen=True)
class Speed:
    """Marks for speed, as a fraction of the reference solution's speed on the same GPU."""

    points: float
    advice: str  # the next step for an answer below the top tier
    tiers: tuple[tuple[float, float], ...] = ((0.85, 1.0), (0.65, 0.5))  # (least ratio, share), best first
    baseline: str | None = None  # the slow step before, by name; None for baselines/<exercise>.cu
    conditions: tuple[Condition, ...] = ()

    def share(self, ratio: float) -> float:
        return max((share for least, share in self.tiers if ratio >= least), default=0.0)


@dataclass(frozen=True)
class Hidden:
    """Cases of the exercise `name` that only the grader runs. Any module of an assignment's `private` may
    define them. An answer that fails one loses `share` of what it earned, and is not told the case."""

    name: str
    cases: Callable[[np.random.Generator], Sequence[Case]]
    share: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.share <= 1:
            raise ValueError(f"{self.name}: the `share` of hidden cases must be above 0, and at most 1")


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """What all kinds share. With no points, it is a worked example: published, tested and timed."""

    kind: ClassVar[str]

    name: str
    title: str
    points: float = 0
    cases: Callable[[np.random.Generator], Sequence[Case]]  # smallest first
    suspects: tuple[Suspect, ...] = ()
    # Each group's share of the points, earned when all of that group's cases pass.
    credit: Mapping[str, float] = field(default_factory=lambda: {"": 1.0})
    builds_on: tuple[str, ...] = ()  # other exercises whose kernels or functions this one uses
    workload: Workload | None = None
    speed: Speed | None = None
    added: bool = False  # to a released chapter: an older copy of that chapter does without it
    chapter: str = ""  # filled in from the module's name; for an assignment's own exercise, the assignment
    hidden: Hidden | None = None  # filled in from an assignment's `private`

    def __post_init__(self) -> None:
        if abs(sum(self.credit.values()) - 1) > 1e-9:
            raise ValueError(f"{self.name}: the shares in `credit` must add up to 1")
        if self.speed and not self.workload:
            raise ValueError(f"{self.name}: speed marks need a workload")

    @property
    def worked(self) -> bool:
        return self.points == 0

    @property
    def total_points(self) -> float:
        return self.points + (self.speed.points if self.speed else 0)

    @property
    def integer_work(self) -> bool:
        """Whether its operations are on integers, so that its rate is in TOP/s and not TFLOP/s."""
        return False


@dataclass(frozen=True, kw_only=True)
class ArrayExercise(Exercise):
    """C++ functions over arrays. Each parameter is an array or one of the case's values, by name."""

    functions: tuple[str, ...]  # signatures, in the order in which they run
    arrays: Mapping[str, Array]
    reference: Callable[[Values], Mapping[str, Any]]  # each Output by name
    limits: Limits | None = None  # the sizes that the task states, and that its large cases test
    # Inputs that follow from the others, by name, such as what a forward pass saved. Their own draws are
    # kept only in sampled runs, whose results are not compared.
    derived: Callable[[Values], Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        pointers = {name for name, parameter in self.parameters.items() if parameter.pointer}
        if missing := pointers - set(self.arrays):
            raise ValueError(f"{self.name}: `arrays` does not describe {sorted(missing)}")

    @property
    def signatures(self) -> tuple[Signature, ...]:
        return tuple(Signature.parse(text) for text in self.functions)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for each in self.signatures for parameter in each.parameters}

    @property
    def outputs(self) -> dict[str, Output]:
        return {name: array for name, array in self.arrays.items() if isinstance(array, Output)}

    @property
    def integer_work(self) -> bool:
        read = [
            self.parameters[name].dtype for name, array in self.arrays.items() if isinstance(array, Input)
        ]
        return bool(read) and all(dtype is not None and dtype.kind in "iu" for dtype in read)

    def dtype(self, name: str) -> np.dtype:
        dtype = self.parameters[name].dtype
        if dtype is None:
            raise ValueError(f"{self.name}: {self.parameters[name]} is not a plain numeric type")
        return dtype


@dataclass(frozen=True)
class Call:
    """One launch of `kernel`. `arguments` gives some of its parameters a number, or another array's name."""

    kernel: str
    arguments: Mapping[str, str | int] = field(default_factory=dict)

    def array(self, parameter: str) -> str:
        return str(self.arguments.get(parameter, parameter))

    def case(self, case: Case) -> Case:
        """`case`, with this launch's own numbers."""
        numbers = {name: value for name, value in self.arguments.items() if not isinstance(value, str)}
        return replace(case, values={**case.values, **numbers})

    def buffers(self, by_array: Mapping[str, T]) -> dict[str, T]:
        """The same by parameter."""
        return {name: by_array[self.array(name)] for name in by_array}


@dataclass(frozen=True, kw_only=True)
class CudaExercise(ArrayExercise):
    """Kernels. Each `kernel` comes with `kernel_launch`, which takes its integer parameters.

    A kernel named in `builds_on` is not part of this answer: it is taken from that exercise's answer.
    A parameter `const TensorMap a_map` is built from the array that `tensor_maps` names and the answer's
    `__device__ TileBox kernel_a_map(integer parameters)`.
    """

    kind = "cuda"

    techniques: tuple[Technique, ...] = ()
    tensor_maps: Mapping[str, str] = field(default_factory=dict)  # parameter to array
    tensor_map_types: Mapping[str, str] = field(default_factory=dict)  # array to C type, if no pointer has it
    tensor_map_axes: int = 2  # with 3, an array is a stack of matrices, and a box stays within one of them
    capabilities: tuple[int, int] = (75, 999)  # the least and greatest that can run it
    steps: int | None = None  # instructions that one simulated thread may execute
    calls: tuple[Call, ...] = ()  # where a kernel runs more than once. By default each runs once, in order

    @property
    def parameters(self) -> dict[str, Parameter]:
        mapped = {name: Parameter(name, f"{type_}*") for name, type_ in self.tensor_map_types.items()}
        own = super().parameters
        passed = {
            call.array(name): own[name]
            for call in self.calls
            for name in call.arguments
            if name in self.arrays
        }
        return passed | own | mapped

    @property
    def launches(self) -> list[tuple[Signature, Call]]:
        """In the order in which they run."""
        named = {signature.name: signature for signature in self.signatures}
        return [(named[call.kernel], call) for call in self.calls or map(Call, named)]

    def values_for(self, signature: Signature, case: Case) -> Mapping[str, Any]:
        """The case's values. Any that only `calls` gives are taken from the kernel's first launch."""
        first = next((call for call in self.calls if call.kernel == signature.name), Call(signature.name))
        return {**first.case(case).values, **case.values}

    @property
    def own_signatures(self) -> tuple[Signature, ...]:
        return tuple(each for each in self.signatures if each.name not in self.builds_on)


@dataclass(frozen=True, kw_only=True)
class TritonExercise(CudaExercise):
    """Python functions, each of which launches one Triton kernel. `functions` gives their types, as in C.

    A pointer arrives as a tensor with its array's shape, and with no elements.
    """

    kind = "triton"
    needs = ("triton",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.builds_on or self.tensor_maps:
            raise ValueError(f"{self.name}: a Triton exercise can have no `builds_on` or `tensor_maps`")


@dataclass(frozen=True, kw_only=True)
class HostExercise(ArrayExercise):
    """One host function, built by nvcc, that takes host pointers and must do its work on the GPU."""

    kind = "host"

    pinned: bool = False  # the judge's arrays are page-locked


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        small = value.size <= 8 and value.ndim == 1
        return (
            np.array2string(value, separator=", ") if small else f"{value.dtype} array of shape {value.shape}"
        )
    text = f"{value:g}" if isinstance(value, float | np.floating) else str(value)
    return text if len(text) <= 240 else text[:237] + "..."
