/* Sends the spool to ClickHouse. */
#pragma once

#include "agent/agent.h"

/* The oldest first. Each recording leaves the spool once the server has all of it. */
MUST_USE struct error *courier_deliver(const struct agent_settings *settings, const char *spool);
