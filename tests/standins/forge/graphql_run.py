"""Runs a GraphQL operation over plain dictionaries, in which a function stands for a field with arguments.

There is no schema: a field that a dictionary lacks is null.
"""

from typing import Any

from .call import Refusal


class Run:
    def __init__(self, request: dict[str, Any]) -> None:
        # Imported here, so that the demo and the benchmarks need not install it.
        import graphql

        try:
            definitions = graphql.parse(request["query"]).definitions
        except graphql.GraphQLError as error:
            raise Refusal(400, f"Parse error: {error}") from None
        self.fragments = {each.name.value: each for each in definitions if not hasattr(each, "operation")}
        wanted = request.get("operationName")
        (self.operation,) = [each for each in definitions
                             if hasattr(each, "operation") and (not wanted or each.name.value == wanted)]
        self.variables: dict[str, Any] = {}
        for each in self.operation.variable_definitions or []:
            self.variables[each.variable.name.value] = each.default_value and self._value(each.default_value)
        self.variables |= request.get("variables") or {}

    def _value(self, node: Any) -> Any:
        kind = type(node).__name__
        if kind == "Variable":
            return self.variables[node.name.value]
        if kind == "ObjectValue":
            return {each.name.value: self._value(each.value) for each in node.fields}
        if kind == "ListValue":
            return [self._value(each) for each in node.values]
        return int(node.value) if kind == "IntValue" else node.value

    def select(self, node: Any, source: Any) -> Any:
        if node.selection_set is None or source is None:
            return source
        if isinstance(source, list):
            return [self.select(node, item) for item in source]
        result: dict[str, Any] = {}
        for each in node.selection_set.selections:
            if type(each).__name__ == "Field":
                value = source.get(each.name.value)
                if callable(value):
                    value = value(**{item.name.value: self._value(item.value) for item in each.arguments})
                result[(each.alias or each.name).value] = self.select(each, value)
                continue
            fragment = each if hasattr(each, "selection_set") else self.fragments[each.name.value]
            wanted = fragment.type_condition and fragment.type_condition.name.value
            if not wanted or source.get("__typename", wanted) == wanted:
                result |= self.select(fragment, source)
        return result
