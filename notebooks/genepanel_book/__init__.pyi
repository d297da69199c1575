from .pages.kernel import check_parameters as check_parameters
from .runs import Job as Job, derive_seed as derive_seed, stored_as as stored_as
from .studies.study import Study as Study, load_study as load_study
