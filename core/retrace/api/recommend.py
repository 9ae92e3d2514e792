"""The recommender: each user's most probable items."""

from dataclasses import dataclass

from retrace.api.context import log_findings, log_rejected, logger
from retrace.api.workspace import Workspace
from retrace.io.inputs import Data, as_list, read
from retrace.io.outputs import Destination
from retrace.recommend.large_logs import check_catalogue
from retrace.recommend.log import Log
from retrace.recommend.reading import Reading, read_log
from retrace.recommend.rules import Rule, read_rules
from retrace.recommend.run import KIND, RecommendRun, apply_rules, recommend_all
from retrace.settings.reading import ReadOptions
from retrace.settings.recommend import LOG_ROLES, InteractionColumns, RecommendSettings


@dataclass(frozen=True)
class RecommendTool:
    workspace: Workspace

    def recommend(
        self,
        log: Data,
        settings: RecommendSettings = RecommendSettings(),
        *,
        users: Data = None,
        items: Data = None,
        rules: Data | tuple[Rule, ...] = (),
        columns: InteractionColumns = InteractionColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> RecommendRun:
        """Trains on clicks, ratings or a bare log, and lists items for every user.

        `users` and `items` are tables that describe them. The separator, header and sheet of
        `reading` are those of the log alone.
        """
        with self.workspace.job(log, users, items) as job:
            output, other = job.begin(out, log, users, items, rules), ReadOptions(reading.encoding)
            if not isinstance(log, Log):
                job.progress(0.02, "Reading the log")
                source = read(log, reading, job.engine)
                listed, catalogue = (
                    read(data, other, job.engine) if as_list(data) else None
                    for data in (users, items)
                )
                if catalogue and not catalogue.is_local:
                    check_catalogue(catalogue.count, catalogue.name)
                with job.remembering(KIND, source.head, columns, reading, LOG_ROLES) as chosen:
                    log = read_log(
                        source,
                        listed,
                        catalogue.whole() if catalogue else None,
                        Reading.of(*chosen),
                    )
                logger.info(log.summary)
                log_findings(log.findings)
            if not all(isinstance(rule, Rule) for rule in as_list(rules)):
                written = read(rules, other, job.engine).whole()
                log_rejected(written.rejected)
                rules = read_rules(written.table, log.users, log.items)
            return recommend_all(log, tuple(as_list(rules)), settings, *job.where, output)

    def apply_rules(self, run: RecommendRun, rules: tuple[Rule, ...]) -> RecommendRun:
        """A new run with the same model and other rules."""
        with self.workspace.job() as job:
            return apply_rules(run, rules, *job.where)
