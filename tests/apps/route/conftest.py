import ipaddress

import numpy as np
import pytest
from mutations import mutants
from streamlang.apps.route import RouteTable

import streamlang as sl


@pytest.fixture
def read(tmp_path):
    def routes_in(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = RouteTable(path)
        numbers = np.arange(len(table))
        return list(zip(table.prefixes(numbers), table.next_hops(numbers), strict=True))

    return routes_in


@pytest.fixture
def notes(capsys):
    """What has been said on standard error since the last call, without the file's name."""
    return lambda: [line.split(": ", 2)[2] for line in capsys.readouterr().err.splitlines()]


@pytest.fixture
def damage(read):
    def check(table):
        for label, mutant in mutants(table, 60):
            try:
                routes = read(mutant)
            except sl.InputError as error:
                assert "table:" in str(error) and str(error).isprintable(), label
                assert len(str(error)) < 500, label
            else:
                assert all(ipaddress.ip_network(prefix) for prefix, _ in routes), label

    return check
