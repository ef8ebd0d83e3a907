package quorum

import "errors"

// Export calls each with every row of the archive as it is at one moment. The bytes are good only during the call.
func (a *Archive) Export(each func(key, value []byte) error) error {
	rows, err := a.db.Iterator(nil, nil)
	if err != nil {
		return err
	}
	for ; err == nil && rows.Valid(); rows.Next() {
		err = each(rows.Key(), rows.Value())
	}
	return errors.Join(err, rows.Error(), rows.Close())
}

// Import durably stores rows that Export gave. Open the archive again before using it.
func (a *Archive) Import(rows [][2][]byte) (err error) {
	batch := a.db.NewBatch()
	for _, row := range rows {
		err = errors.Join(err, batch.Set(row[0], append([]byte{}, row[1]...))) // it refuses nil
	}
	return errors.Join(err, batch.WriteSync(), batch.Close())
}
