"""The shared parts of one search, set up for a method to drive."""

from collections.abc import Callable, Iterator

from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering._evaluation import Evaluator, Update
from nde_inspect.clustering._population import Population
from nde_inspect.clustering._survival import Survival
from nde_inspect.clustering._variation import choose_mates, mutate, scatter
from nde_inspect.clustering.data import Floats
from nde_inspect.clustering.options import ClusteringError, Options

CONCENTRATION = 10  # the mutation's d in the methods that Huang compares VMOGA with


class Search:
    """`options` must name the objectives, and ask for no more clusters than the cloud has points."""

    def __init__(self, cloud: Cloud, options: Options, singletons: bool = True) -> None:
        self.cloud = cloud
        self.options = options
        fewest, most = options.clusters or 2, options.clusters or options.max_clusters
        self.population = Population(
            options.population, fewest, most, cloud.bounds, len(options.objectives), options.seed
        )
        self.evaluator = Evaluator(cloud, options.objectives, options.threads, singletons)
        self.survival = Survival(self.population)

    def start(self, update: Update) -> None:
        """The first generation: centres drawn from the data."""
        scatter(self.population, self.cloud)
        self.admit(update)
        if self.population.parents == 0:  # the update emptied a cluster of each; as drawn, none is empty
            scatter(self.population, self.cloud)
            self.admit(Update.KEEP)
        self._require_parents()

    def admit(self, update: Update) -> None:
        """Score the children and make them the parents."""
        self.evaluator.evaluate(self.population, update)
        self.survival.keep_least(self.population.size)

    def generations(self) -> Iterator[float]:
        """The progress, between 0 and 1, of each generation after the first."""
        for generation in range(1, self.options.generations):
            yield generation / self.options.generations
            if self.options.early_stop and self.population.settled():
                return

    def broods(self, cross: Callable[[Population], object], *, tournament: bool) -> Iterator[None]:
        """Start, then pause whenever a generation's children are scored, for the caller to pick survivors."""
        self.start(Update.FUZZY)
        for progress in self.generations():
            choose_mates(self.population, tournament)
            cross(self.population)
            mutate(self.population, progress, CONCENTRATION)
            self.evaluator.evaluate(self.population, Update.FUZZY)
            yield

    def parents(self) -> tuple[list[Floats], Floats]:
        """Each parent's centres, and their costs."""
        self._require_parents()
        population = self.population
        lengths = population.lengths[: population.parents].tolist()
        centres = [population.centres[row, :length] for row, length in enumerate(lengths)]
        return centres, population.costs[: population.parents]

    def _require_parents(self) -> None:
        if self.population.parents == 0:
            raise ClusteringError(
                "every partition tried had an empty cluster or an infinite objective. Ask for fewer clusters."
            )
