"""Judges type constraints by passing a value to a module whose variable has that type."""

from airflow_tofu.hcl.constants import constant
from airflow_tofu.hcl.parser import parse_expression
from airflow_tofu.hcl.type_constraints import parse_type_constraint
from tests.support.judge import Case, FunctionScope, value_of


def converted(pair, scope=None):
    constraint, expression = pair
    parsed = parse_type_constraint(parse_expression(constraint, "type.tf"), constant)
    return parsed.apply(value_of(expression, scope or FunctionScope()))


def as_module_call(pair):
    constraint, expression = pair
    call = f'module "CASE" {{\n  source = "./CASE"\n  given = {expression}\n}}\n'
    module = f'variable "given" {{\n  type = {constraint}\n}}\noutput "result" {{\n  value = var.given\n}}\n'
    return Case("module.CASE.result", {"CASE.tf": call, "CASE/main.tf": module})


def pairs(table):
    """Reads lines of the form `constraint <- expression`."""
    return [tuple(side.strip() for side in line.split(" <- ")) for line in table.strip().split("\n")]
