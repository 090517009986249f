/* Prometheus series for each service, whose labels outlast a restart. */
#ifndef WRITEFOLD_CLI_STAT_SERVICES_H
#define WRITEFOLD_CLI_STAT_SERVICES_H

#include "cli/target/survey.h"

/*
 * A process belongs to its systemd service. One that is in none goes by the name of its oldest
 * ancestor in the survey, since workers often rename themselves.
 */
void print_services(const struct survey *survey);

#endif
