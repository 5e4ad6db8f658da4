aten_aot_tablegen(PlanOps.td PlanDialect.h.inc -gen-dialect-decls -dialect=plan)
aten_aot_tablegen(PlanOps.td PlanDialect.cpp.inc -gen-dialect-defs -dialect=plan)
aten_aot_tablegen(PlanOps.td PlanOps.h.inc -gen-op-decls)
aten_aot_tablegen(PlanOps.td PlanOps.cpp.inc -gen-op-defs)
