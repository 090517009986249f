# The Prometheus export and its alert rules. Installing them enables nothing.

installed_units = $(DESTDIR)$(PREFIX)/lib/systemd/system
installed_export = $(installed_units)/writefold-prometheus
installed_alerts = $(DESTDIR)$(PREFIX)/share/writefold/writefold-alerts.yml

.PHONY: install-systemd uninstall-systemd
install: install-systemd
uninstall: uninstall-systemd

# The command's path is escaped first for systemd, and then for sed.
install-systemd:
	$(INSTALL) -D -m 644 packaging/systemd/writefold-prometheus.timer "$(installed_export).timer"
	command=$$(printf %s "$(PREFIX)/bin/writefold" | sed 's/[%\\]/&&/g; s/[\\&|]/\\&/g') && \
		sed "s|@COMMAND@|$$command|" packaging/systemd/writefold-prometheus.service.in \
		>"$(installed_export).service"
	chmod 644 "$(installed_export).service"
	$(INSTALL) -D -m 644 packaging/systemd/writefold-alerts.yml "$(installed_alerts)"

uninstall-systemd:
	rm -f "$(installed_export).service" "$(installed_export).timer" "$(installed_alerts)"
