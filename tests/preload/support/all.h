/* All that a file of scenarios may need from this folder. */
#ifndef ALL_H
#define ALL_H

#include "calls.h"
#include "glibc.h"
#include "link.h"
#include "peer.h"
#include "raw.h"
#include "records.h"
#include "scenario.h"
#include "shim.h"
#include "tasks.h"

#endif
