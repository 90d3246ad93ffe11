from support.export_scene import arrayed, serial


def test_a_notebook_says_which_section_is_which():
    assert "<td>1</td><td>1</td><td>no</td><td>7.84</td>" in serial()._repr_html_()
    assert "<td>1</td><td>A-2</td><td>7.84</td>" in arrayed()._repr_html_()


def test_a_geodataframe_can_keep_what_lies_on_the_best_cuts():
    table = serial().to_geopandas()
    assert list(table[table.best].name) == ["Section 2"]
    assert table[table.classification == "Tumor"].piece.tolist() == [1, 1]
