from nde_inspect.clustering._cloud import Cloud
from nde_inspect.clustering.options import Options
from nde_inspect.clustering.search import Search

OBJECTIVES: tuple[str, ...]
FINDS_K: bool

def run(cloud: Cloud, options: Options) -> Search: ...
