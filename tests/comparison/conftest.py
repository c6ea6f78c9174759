import pytest


def described(stages, edges, nodes=2, program="demo"):
    """A plan from `(label, nodes)` pairs and `(source, target[, "feedback" or "fixed"])` edges."""
    return {
        "program": program,
        "text": f"plan of {program}",
        "nodes": nodes,
        "stages": [
            {
                "id": number,
                "label": label,
                "kind": "kernel" if placed else "routing",
                "nodes": list(placed),
                "predicted_seconds": 0.002 * bool(placed),
            }
            for number, (label, placed) in enumerate(stages)
        ],
        "edges": [
            {
                "source": source,
                "target": target,
                "type": "i32",
                "rate": "1",
                "feedback": "feedback" in marks,
                "fixed": "fixed" in marks,
            }
            for source, target, *marks in edges
        ],
    }


@pytest.fixture
def make_plan():
    return described


@pytest.fixture
def make_report():
    def make(backend="native", nodes=1, strategy="single", seconds=1.0, name="work", **changes):
        """Node k is busy for 1 / (k + 1) of the run."""
        busy = [seconds / (node + 1) for node in range(nodes)]
        return {
            "version": 1,
            "program": name,
            "backend": backend,
            "nodes": nodes,
            "strategy": strategy,
            "chosen": "dynamic" if strategy == "auto" else strategy,
            "simulated": backend == "imagine",
            "seconds": seconds,
            "predicted_seconds": 0.8 * seconds,
            "serial_share": 0.0,
            "bytes_moved": 4096 * (nodes - 1),
            "bottleneck": f"{name} limits node 0.",
            "per_node": [{"node": k, "busy_seconds": x} for k, x in enumerate(busy)],
            "plan": described([("in", []), (name, range(nodes))], [(0, 1)], nodes, name),
            "timeline": [
                {"node": k, "stage": name, "start": seconds - x, "end": seconds, "records": 10}
                for k, x in enumerate(busy)
            ],
        } | changes

    return make


@pytest.fixture
def hostile():
    """A name with the markup of HTML, XML, DOT, Rich, mathtext and terminals in it."""
    return '=</text></title><script>"a\\" [/b] $x^$ &lt; \x1b[2J\udcff 名'
