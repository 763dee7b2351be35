_target_: ktbench.tracing.models.practice.Practice
graph: given  # data.graph, or learnt edges if there is none; learnt: ignore data.graph; none: no edges
