"""Arithmetic on IP addresses and CIDR prefixes."""

import re
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from airflow_tofu.exceptions import UnsupportedError
from airflow_tofu.hcl.functions.builtin import BigInt, Context, Table
from airflow_tofu.hcl.functions.signature import CallError

FUNCTIONS = Table()

# OpenTofu ignores leading zeros, which `ipaddress` rejects.
_LEADING_ZEROS = re.compile(r"(?<![0-9A-Fa-f])0+(?=[0-9A-Fa-f])")
_PREFIX = re.compile(r"([^/]*)/0*([0-9]{1,3})")
_LOW_64 = 2**64 - 1


class _Block(NamedTuple):
    start: int
    length: int
    bits: int
    """32 or 128."""

    @property
    def size(self) -> int:
        return 1 << (self.bits - self.length)

    def unmapped(self) -> "_Block":
        """An IPv6 block inside ::ffff:0:0/96 is printed and compared as the IPv4 block that it stands for."""
        if self.start >> 32 == 0xFFFF:
            return _Block(self.start & 0xFFFFFFFF, max(self.length - 96, 0), 32)
        return self

    def address(self) -> str:
        start, _, bits = self.unmapped()
        return str(IPv4Address(start) if bits == 32 else IPv6Address(start))

    def __str__(self) -> str:
        return f"{self.address()}/{self.unmapped().length}"

    def with_bits(self, number: int, shift: int, length: int) -> "_Block":
        # OpenTofu lets some negative numbers through, and then keeps the magnitude.
        start = abs(self.start | number << shift)
        if start >> self.bits:
            raise CallError("the number does not fit in the address")
        return _Block(start, length, self.bits)


def _address(text: str) -> _Block:
    try:
        address = (IPv6Address if ":" in text else IPv4Address)(_LEADING_ZEROS.sub("", text))
    except ValueError:
        address = None
    if address is None or "%" in text:
        raise CallError("an IP address is not valid")
    return _Block(int(address), address.max_prefixlen, address.max_prefixlen)


def _block(text: str) -> _Block:
    if match := _PREFIX.fullmatch(text):
        start, _, bits = _address(match[1])
        if (spare := bits - int(match[2])) >= 0:
            return _Block(start >> spare << spare, bits - spare, bits)
    raise CallError("a prefix must be in CIDR notation, like 10.0.0.0/16")


def _extended(block: _Block, new_bits: int) -> int:
    length = block.length + new_bits
    if not 0 <= length <= block.bits:
        raise CallError("the new prefix length does not fit the address")
    return length


@FUNCTIONS.add
def cidrhost(prefix: str, host: BigInt) -> str:
    block = _block(prefix)
    # Of a positive number OpenTofu checks only the low 64 bits, read as signed.
    checked = ~host if host < 0 else ((host + 2**63) & _LOW_64) - 2**63
    if checked >= block.size:
        raise CallError("the prefix has no host of that number")
    position = host + block.size if host < 0 else host
    return block.with_bits(position, block.bits - block.unmapped().bits, block.bits).address()


@FUNCTIONS.add
def cidrnetmask(prefix: str) -> str:
    block = _block(prefix)
    if block.unmapped().bits != 32:
        raise CallError("only an IPv4 prefix has a netmask")
    return _Block((1 << block.bits) - block.size, block.bits, block.bits).address()


@FUNCTIONS.add
def cidrsubnet(prefix: str, new_bits: int, subnet: BigInt) -> str:
    block = _block(prefix)
    length = _extended(block, new_bits)
    if new_bits >= 0 and (abs(subnet) & _LOW_64) >> new_bits:
        raise CallError("the prefix has no subnet of that number")
    return str(block.with_bits(subnet, block.bits - length, length))


@FUNCTIONS.add
def cidrsubnets(context: Context, prefix: str, *extensions: int) -> list[str]:
    block = _block(prefix)
    if block.unmapped() != block:
        raise UnsupportedError("cidrsubnets() of an IPv4-mapped IPv6 prefix is not supported. Use the IPv4 prefix.")
    subnets = []
    free = block.start
    max_new_bits = block.bits if context.dialect.since(opentofu=(1, 13), terraform=None) else 32
    for new_bits in extensions:
        if not 1 <= new_bits <= max_new_bits:
            raise CallError(f"a prefix must be extended by 1 to {max_new_bits} bits")
        subnet = block._replace(length=_extended(block, new_bits))
        start = free + -free % subnet.size
        # OpenTofu takes a subnet at address zero for one that has wrapped around.
        if not 0 < start < block.start + block.size:
            raise CallError("the prefix has no room for another subnet")
        subnets.append(str(subnet._replace(start=start)))
        free = start + subnet.size
    return subnets


@FUNCTIONS.add
def cidrcontains(prefix: str, candidate: str) -> bool:
    outer = _block(prefix).unmapped()
    inner = (_block(candidate) if "/" in candidate else _address(candidate)).unmapped()
    if inner.bits != outer.bits:
        raise CallError("the addresses are of different families")
    return outer.start <= inner.start and inner.start + inner.size <= outer.start + outer.size
