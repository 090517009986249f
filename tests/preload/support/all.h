/* All that a file of scenarios may need from this folder and from tests/support. */
#ifndef ALL_H
#define ALL_H

#include "calls.h"
#include "flow.h"
#include "glibc.h"
#include "injection.h"
#include "link.h"
#include "peer.h"
#include "records.h"
#include "scenario.h"
#include "tasks.h"
#include "tests/support/loopback.h"
#include "tests/support/own_shim.h"
#include "tests/support/raw.h"

#endif
