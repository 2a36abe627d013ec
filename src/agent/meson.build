agent = declare_dependency(
  link_with: static_library('agent', 'agent.c', 'courier.c', 'service.c', 'shelf.c',
    dependencies: [control, fleet]),
  dependencies: [control, fleet])
