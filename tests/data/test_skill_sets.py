import numpy as np
import pytest
from scipy.sparse import csr_array

from ktbench.data.log import number_skill_sets


@pytest.mark.parametrize("rows, density", [(300, 0.3), (20, 0.8), (5, 0), (0, 0.5)])
def test_rows_share_a_number_only_if_they_have_the_same_skills(rows, density):
    has = np.random.default_rng(0).random((rows, 6)) < density
    number, sets = number_skill_sets(csr_array(has))
    assert (sets.toarray()[number] == has).all()
    assert sets.shape[0] == len(np.unique(has, axis=0))
